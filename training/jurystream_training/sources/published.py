"""Readers for the data sets that allow commercial use, from their files as the publishers issue them."""

import csv
import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from jurystream_training.sources.row import PARTS, SLURS, WOMEN, Row, part_by_hash, unchecked

LONGEST = 600  # characters. Longer training rows cost much and teach little
THREAT, INSULT, PREJUDICE = {"threat": 1.0, "insult": 0.4}, {"insult": 1.0}, {"prejudice": 1.0}
EDOS_KINDS = {"1.1": THREAT, "1.2": THREAT, "2.1": {"insult": 0.8, "prejudice": 0.6}}
EDOS_KINDS |= dict.fromkeys(["2.2", "2.3", "3.1"], INSULT)
OTHER_GROUPS = re.compile(
    r"trans|schwul|lesb|homo|queer|musl|mosl|islam|kopftuch|burka|jud|jüd|schwarz|afrika|asia|chin|arab|türk"
    r"|flücht|migra|einwander|ausländ|asyl|behinder|roma\b|pol(e|nisch)|kanak|neger|weiße|mexik|inder|syr",
    re.IGNORECASE,
)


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
    """Its label is hate against any group, so the words of a hateful row must say which."""
    for row in _table(path):
        if row["split"] == "train":
            text = row["text"]
            women, others = bool(WOMEN.search(text) or SLURS.search(text)), bool(OTHER_GROUPS.search(text))
            share = 0.0 if row["label"] == "0" else None if women == others else 0.9 * women
            yield Row(text, "de", "training", share)


def hatemoji(path: Path) -> Iterator[Row]:
    for row in _table(path):
        hateful, women = row["label_gold"] == "1", "'wom'" in row["target"]
        share = None if hateful and not women and WOMEN.search(row["text"]) else float(hateful and women)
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
        yield unchecked(row["text"], "en", part_by_hash(row["text"], 0.02, 0.04), row["label"] == "1")


def gold_standard_toxicity(path: Path) -> Iterator[Row]:
    for row in _table(path):
        toxic = float(row["coder_1"]) + float(row["coder_2"]) > 0
        yield unchecked(row["text"], "es", part_by_hash(row["text"], 0.15, 0.2), toxic)


def xed(path: Path) -> Iterator[Row]:
    for text, *_ in _lines(path):
        yield unchecked(text, path.name[:2], part_by_hash(text, 0.04, 0.08))


def germeval2018(path: Path) -> Iterator[Row]:
    for text, label, *_ in _lines(path):
        part = "test" if "test" in path.name else part_by_hash(text, 0.15, 0)
        yield unchecked(text.replace("|LBR|", "\n"), "de", part, label == "OFFENSE")


class DataSet(NamedTuple):
    read: Callable[[Path], Iterator[Row]]
    repository: str  # on github.com
    files: tuple[str, ...]  # patterns, each for one file anywhere under the data's folders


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
}
