"""The data sets that a recipe can name under `sources`."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from jurystream.messages import MAX_TEXT, Post
from jurystream.schemes.binary import KIND_LABELS, KINDS, STANCE, STANCE_LABELS, Binary
from jurystream.schemes.item import Item
from jurystream.schemes.scheme import NO, YES
from jurystream_training.recipe import TrainingError
from jurystream_training.sources.published import LONGEST, PUBLISHED
from jurystream_training.sources.row import Part, Row
from jurystream_training.sources.written import written

WRITTEN = "written"
ORDINARY = "ordinary"  # marks, in a post's meta, the rows that stand for usual traffic


def read_sources(names: Iterable[str], folders: Sequence[Path]) -> Iterator[tuple[Part, Item]]:
    """Every row with its part. A text comes once, and is not trained on if any set holds it out."""
    rows = [(name, row) for name in names for row in _rows(name, folders) if row.text.strip()]
    rows.sort(key=lambda found: found[1].part == "training")
    seen = set()
    for number, (name, row) in enumerate(rows):
        text = " ".join(row.text.lower().split())
        if row.part != "training" or (text not in seen and (name == WRITTEN or len(row.text) <= LONGEST)):
            seen.add(text)
            yield row.part, _item(name, number, row)


def _rows(name: str, folders: Sequence[Path]) -> Iterator[Row]:
    if name == WRITTEN:
        yield from written()
        return
    if name not in PUBLISHED:
        raise TrainingError(f"{name} is no source: there are {', '.join([WRITTEN, *PUBLISHED])}")
    for pattern in PUBLISHED[name].files:
        if not (found := sorted(file for folder in folders for file in folder.rglob(pattern))):
            raise TrainingError(
                f"no folder given as --data holds {pattern}: clone github.com/{PUBLISHED[name].repository}"
            )
        try:
            yield from PUBLISHED[name].read(found[0])
        except (KeyError, ValueError) as error:
            raise TrainingError(f"{found[0]} is not as its publisher issues it: {error!r}") from None


def _item(name: str, number: int, row: Row) -> Item:
    meta = {ORDINARY: True} if row.ordinary else {}
    post = Post(id=f"{name}-{number}", text=row.text[:MAX_TEXT], lang=row.lang, meta=meta)
    item = Item(post, "forum", Binary.name, share=row.share, origin=name)
    if row.share is None:
        return item
    item.soft["sexist"] = {NO: 1 - row.share, YES: row.share}
    if row.kinds or not row.share:
        item.soft[KINDS] = {kind: row.share * (row.kinds or {}).get(kind, 0.0) for kind in KIND_LABELS}
    if row.reported or row.share == 1:
        item.soft[STANCE] = dict(zip(STANCE_LABELS, [1 - row.share, row.share], strict=True))
    return item
