"""The data sets that a recipe can name under `sources`."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path

from jurystream.messages import MAX_TEXT, Post, Spread
from jurystream.model.manifest import SEXISM
from jurystream.schemes.binary import KIND_LABELS, KINDS, STANCE, STANCE_LABELS, THREAT, TOXICITY, Binary
from jurystream.schemes.item import Item
from jurystream.schemes.scheme import NO, YES
from jurystream_training.recipe import TrainingError
from jurystream_training.sources.labels import labels_of
from jurystream_training.sources.published import LONGEST, PUBLISHED
from jurystream_training.sources.row import Part, Row, key_of
from jurystream_training.sources.written import WRITTEN, written

ORDINARY = "ordinary"  # marks, in a post's meta, the rows that stand for usual traffic
OUR_VOTES = 2  # what our digit counts beside the publisher's label, which is one vote
THEIR_VOTES = {"edos": 2}  # three trained annotators judged each row
BESIDE_A_THREAT = 0.4  # of a threat's other kinds, so that the gravest kind comes first


def read_sources(names: Collection[str], folders: Sequence[Path]) -> Iterator[tuple[Part, Item]]:
    """Every row with its part. A text comes once, and is not trained on if any set holds it out."""
    _check_present(names, folders)
    rows = [(name, row) for name in names for row in _rows(name, folders) if row.text.strip()]
    rows.sort(key=lambda found: found[1].part == "training")
    seen = set()
    for number, (name, row) in enumerate(rows):
        text = key_of(row.text)
        if row.part != "training" or (text not in seen and (name in WRITTEN or len(row.text) <= LONGEST)):
            seen.add(text)
            yield row.part, _item(name, number, row)


def _check_present(names: Collection[str], folders: Sequence[Path]) -> None:
    if unknown := set(names) - {*WRITTEN, *PUBLISHED}:
        raise TrainingError(f"{min(unknown)} is no source: there are {', '.join([*WRITTEN, *PUBLISHED])}")
    missing = {
        f"{PUBLISHED[name].site}/{PUBLISHED[name].repository}": pattern
        for name in names
        if name in PUBLISHED
        for pattern in PUBLISHED[name].files
        if not _files(pattern, folders)
    }
    if missing:
        raise TrainingError(
            f"no folder given as --data holds {', '.join(missing.values())}: get {', '.join(missing)}"
        )


def _files(pattern: str, folders: Sequence[Path]) -> list[Path]:
    """Of several copies of a file, the first."""
    found = sorted((file for folder in folders for file in folder.rglob(pattern)), reverse=True)
    return sorted({(file.parent.name * ("*" in pattern), file.name): file for file in found}.values())


def _rows(name: str, folders: Sequence[Path]) -> Iterator[Row]:
    if name in WRITTEN:
        yield from written(name)
        return
    for pattern in PUBLISHED[name].files:
        for file in _files(pattern, folders):
            try:
                yield from PUBLISHED[name].read(file)
            except (KeyError, ValueError) as error:
                raise TrainingError(f"{file} is not in the form that {name} needs: {error!r}") from None


def _item(name: str, number: int, row: Row) -> Item:
    meta = {ORDINARY: True} if row.ordinary else {}
    post = Post(id=f"{name}-{number}", text=row.text[:MAX_TEXT], lang=row.lang, meta=meta)
    # A test row keeps its publisher's labels alone.
    ours, votes = labels_of(row.text) if row.part != "test" else {}, THEIR_VOTES.get(name, 1)

    def together(question: str, theirs: float | None) -> float | None:
        if (own := ours.pop(question, None)) is None or theirs is None:
            return theirs if own is None else own
        return (OUR_VOTES * own + votes * theirs) / (OUR_VOTES + votes)

    share, toxic = together(SEXISM, row.sexist), together(TOXICITY, row.toxic)
    known = row.kinds or row.sexist == 0
    kinds = {
        kind: together(
            f"{KINDS}.{kind}", (row.sexist or 0) * (row.kinds or {}).get(kind, 0) if known else None
        )
        for kind in KIND_LABELS
    }
    reported = ours.pop("reported", float(row.reported))
    soft = targets_of({"sexist": share, TOXICITY: toxic, **ours}, kinds, reported)
    return Item(post, "forum", Binary.name, soft=soft, share=share, origin=name)


def targets_of(
    answers: Mapping[str, float | None], kinds: Mapping[str, float | None], reported: float | None
) -> Spread:
    """What the stages learn from each question's share of yes votes. None: it was not asked."""
    soft = {question: {NO: 1 - yes, YES: yes} for question, yes in answers.items() if yes is not None}
    if (threat := kinds[THREAT]) is not None:
        rest = 1 - (1 - BESIDE_A_THREAT) * threat
        soft[KINDS] = {kind: (x or 0) * (1 if kind == THREAT else rest) for kind, x in kinds.items()}
    abusive = max(answers.get(question) or 0 for question in ("sexist", TOXICITY, THREAT))
    if reported is not None and max(abusive, reported) >= 0.5:
        told = reported * (1 - abusive)
        soft[STANCE] = dict(zip(STANCE_LABELS, [told, 1 - told], strict=True))
    return soft
