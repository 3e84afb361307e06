"""Readers for the published data sets. All but EXIST 2021 allow commercial use."""

import csv
import io
import re
import tarfile
import zipfile
from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from jurystream_training.sources.row import PARTS, Part, Row, part_by_hash

LONGEST = 600  # characters. Longer training rows cost much and teach little
THREAT, INSULT, PREJUDICE = {"threat": 1.0, "insult": 0.4}, {"insult": 1.0}, {"prejudice": 1.0}
EDOS_KINDS = {"1.1": THREAT, "1.2": THREAT, "2.1": {"insult": 0.8, "prejudice": 0.6}}
EDOS_KINDS |= dict.fromkeys(["2.2", "2.3", "3.1"], INSULT)
BRIGHTER = {"deu": "de", "eng": "en", "esp": "es", "ptbr": "pt"}
REVIEW = re.compile(r"<body>(.*)</body>", re.DOTALL)
SENTENCE_END = re.compile(r"(?<=[.!?])\s+")


def _table(path: Path) -> Iterator[dict[str, str]]:
    csv.field_size_limit(2**24)
    with path.open(encoding="utf-8-sig", newline="") as file:
        yield from csv.DictReader(file)


def _lines(path: Path) -> Iterator[list[str]]:
    return (line.split("\t") for line in path.read_text("utf-8-sig").split("\n") if line.strip())


def edos(path: Path) -> Iterator[Row]:
    for row in _table(path):
        kinds = EDOS_KINDS.get(row["label_vector"][:3], PREJUDICE)
        yield Row(row["text"], "en", PARTS[row["split"]], float(row["label_sexist"] == "sexist"), kinds)


def gmhp7k(path: Path) -> Iterator[Row]:
    for row in _table(path):
        if row["source"] == "gmhp7k":  # the other rows come from corpora with other terms
            yield Row(row["review_text"], "de", PARTS[row["split_m_hs"]], float(row["m_hs"]))


def online_misogyny(path: Path) -> Iterator[Row]:
    posts = defaultdict(list)
    for row in _table(path):
        if row["split"] == "train":
            posts[row["body"]].append(row)
    for text, rows in posts.items():
        part = part_by_hash(text, 0.08, 0.12)
        spans = [row["highlight"] for row in rows if row["level_1"] == "Misogynistic"]
        if not spans:
            yield Row(text, "en", part, 0.0, ordinary=True)
        elif part == "training":
            yield Row(text if len(text) <= LONGEST else max(spans, key=len), "en", part, 1.0)


def gahd(path: Path) -> Iterator[Row]:
    """Its label is hate against any group, so it tells only which rows are not sexist."""
    for row in _table(path):
        yield Row(row["text"], "de", PARTS[row["split"]], 0.0 if row["label"] == "0" else None)


def hatemoji(path: Path) -> Iterator[Row]:
    for row in _table(path):
        hateful, women = row["label_gold"] == "1", "'wom'" in row["target"]
        share = None if hateful and not women else float(hateful)
        kinds = THREAT if row["type"] == "threateninglanguage" else {"insult": 0.7, "prejudice": 0.4}
        yield Row(row["text"], "en", "training", share, kinds)


def convabuse(path: Path) -> Iterator[Row]:
    votes = defaultdict(list)
    for row in _table(path):
        votes[row["user"]].append((row["type.sexist"] == "1", row["type.sex_harassment"] == "1"))
    for text, cast in votes.items():
        # Out of its chat, a sexual remark to a bot may be anything, so it counts for half.
        share = sum(1.0 if sexist else 0.5 * harassing for sexist, harassing in cast) / len(cast)
        yield Row(text, "en", "training", share, INSULT)


def context_toxicity(path: Path) -> Iterator[Row]:
    for row in _table(path):
        yield _judged(row["text"], "en", part_by_hash(row["text"], 0.02, 0.04), float(row["label"]))


def gold_standard_toxicity(path: Path) -> Iterator[Row]:
    for row in _table(path):
        toxic = (float(row["coder_1"]) + float(row["coder_2"])) / 2
        yield _judged(row["text"], "es", part_by_hash(row["text"], 0.15, 0.2), toxic)


def germeval2018(path: Path) -> Iterator[Row]:
    for text, label, *_ in _lines(path):
        part = "test" if "test" in path.name else part_by_hash(text, 0.15, 0)
        yield _judged(text.replace("|LBR|", "\n"), "de", part, float(label == "OFFENSE"))


def tupy(path: Path) -> Iterator[Row]:
    for row in _table(path):
        judged = _judged(row["text"], "pt", part_by_hash(row["text"], 0.1, 0.05), float(row["aggressive"]))
        yield judged._replace(sexist=float(row["misogyny"]))


def _judged(text: str, lang: str, part: Part, toxic: float) -> Row:
    return Row(text, lang, part, toxic=toxic, ordinary=not toxic)


def xed(path: Path) -> Iterator[Row]:
    for text, *_ in _lines(path):
        yield Row(text, path.name[:2], part_by_hash(text, 0.04, 0.08), ordinary=True)


def brighter(path: Path) -> Iterator[Row]:
    for row in _table(path):
        part = PARTS[path.parent.name]
        part = part_by_hash(row["text"], 0.2, 0) if part == "training" else part
        yield Row(row["text"], BRIGHTER[path.stem], part, ordinary=True)


def goemotions(path: Path) -> Iterator[Row]:
    for text, *_ in _lines(path):
        yield Row(text, "en", PARTS[path.stem], ordinary=True)


def polis(path: Path) -> Iterator[Row]:
    lang = "de" if path.parent.name.startswith("austria") else "en"
    for text in (row["comment-body"] for row in _table(path)):
        yield Row(text, lang, part_by_hash(text, 0.05, 0.1), ordinary=True)


def muchocine(path: Path) -> Iterator[Row]:
    """The reviews' sentences. Those of one review stay in one part."""
    with tarfile.open(path) as archive:
        for member in archive:
            file = archive.extractfile(member)
            if file and (review := REVIEW.search(file.read().decode("latin-1"))):
                part = part_by_hash(Path(member.name).name, 0.03, 0)
                sentences = SENTENCE_END.split(review[1])
                yield from (Row(text, "es", part) for text in sentences if 30 <= len(text) <= 300)


def measuring_hate_speech(path: Path) -> Iterator[Row]:
    for row in _table(path):
        part = PARTS[path.stem.split("_")[0]]
        yield Row(row["text"], "en", part, toxic=1.0 if row["label"] == "1" else None)


def toxic_spans(path: Path) -> Iterator[Row]:
    for text in (row["comment_text"] for row in _table(path)):
        yield Row(text, "en", part_by_hash(text, 0.05, 0), toxic=1.0)


def uli(path: Path) -> Iterator[Row]:
    """Its votes are too few and too noisy to count."""
    for row in _table(path):
        yield Row(row["text"].replace("<handle replaced>", "@user "), "en", "training")


def pejorativity(path: Path) -> Iterator[Row]:
    for row in _table(path):
        text = row["text"].replace("\\n", "\n")
        yield Row(text, "it", part_by_hash(text, 0.15, 0.15), float(row["misogyny"]))


def mlma(path: Path) -> Iterator[Row]:
    """The French tweets. Their labels are too weak to count."""
    with zipfile.ZipFile(path) as archive, archive.open("hate_speech_mlma/fr_dataset.csv") as file:
        for row in csv.DictReader(io.TextIOWrapper(file, "utf-8", newline="")):
            yield Row(row["tweet"], "fr", part_by_hash(row["tweet"], 0.12, 0.08))


def exist2021(path: Path) -> Iterator[Row]:
    """The Spanish tweets. Its labels are not a panel's, and a few rows have broken bytes."""
    with path.open(encoding="utf-8-sig", errors="replace", newline="") as file:
        yield from (Row(row["text"] or "", "es", "training") for row in csv.DictReader(file, delimiter=";"))


class DataSet(NamedTuple):
    read: Callable[[Path], Iterator[Row]]
    repository: str
    files: tuple[str, ...]  # patterns, for files anywhere under the data's folders
    site: str = "github.com"


PUBLISHED = {
    "edos": DataSet(edos, "rewire-online/edos", ("edos_labelled_aggregated.csv",)),
    "gmhp7k": DataSet(gmhp7k, "CCWI/corpus-gmhp7k", ("misogynistic_hatespeech_phase3.csv",)),
    "online-misogyny": DataSet(online_misogyny, "ellamguest/online-misogyny-eacl2021", ("final_labels.csv",)),
    "gahd": DataSet(gahd, "jagol/gahd", ("gahd.csv",)),
    "hatemoji": DataSet(hatemoji, "HannahKirk/Hatemoji", ("[Hh]atemoji*/train.csv",)),
    "convabuse": DataSet(convabuse, "amandacurry/convabuse", ("ConvAbuseEMNLPfull.csv",)),
    "context-toxicity": DataSet(context_toxicity, "ipavlopoulos/context_toxicity", ("gc.csv", "gn.csv")),
    "gold-standard-toxicity": DataSet(
        gold_standard_toxicity,
        "training-datalab/gold-standard-toxicity",
        ("goldstd_Convention.csv", "goldstd_protests.csv"),
    ),
    "xed": DataSet(xed, "Helsinki-NLP/XED", tuple(f"{lang}-projections.tsv" for lang in ("de", "en", "es"))),
    "germeval2018": DataSet(
        germeval2018, "uds-lsv/GermEval-2018-Data", ("germeval2018.training.txt", "germeval2018.test.txt")
    ),
    "brighter": DataSet(
        brighter,
        "emotion-analysis-project/SemEval2025-Task11",
        tuple(f"track_a/{part}/{name}.csv" for part in ("train", "dev", "test") for name in BRIGHTER),
    ),
    "goemotions": DataSet(
        goemotions,
        "google-research/google-research",
        tuple(f"goemotions/**/{part}.tsv" for part in ("train", "dev", "test")),
    ),
    "polis": DataSet(
        polis, "compdemocracy/openData", ("austria-climate.*/comments.csv", "march-on.*/comments.csv")
    ),
    "muchocine": DataSet(muchocine, "ITALIC-US/Spanish-Movie-Reviews", ("reviews.tar.gz",)),
    "measuring-hate-speech": DataSet(
        measuring_hate_speech,
        "paul-rottger/efficient-low-resource-hate-detection",
        tuple(f"ken20_en/{name}.csv" for name in ("train_20692", "dev_500", "test_2000")),
    ),
    "toxic-spans": DataSet(toxic_spans, "ipavlopoulos/toxic_spans", ("toxic?spans*/**/comments.csv",)),
    "uli": DataSet(uli, "tattle-made/uli_dataset", ("train_en_l1.csv",)),
    "tupy": DataSet(tupy, "Silly-Machine/TuPy-Dataset", ("tupy_dummy_vote.csv",)),
    "pejorativity": DataSet(pejorativity, "arimuti/PejorativITy", ("pejorativity.csv",)),
    "mlma": DataSet(mlma, "HKUST-KnowComp/MLMA_hate_speech", ("hate_speech_mlma.zip",)),
    "exist2021": DataSet(exist2021, "exist2021", ("EXIST2021_training_es.csv",), "nlp.uned.es"),
}
