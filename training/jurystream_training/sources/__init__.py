"""The data sets that a recipe can name under `sources`."""

from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

from jurystream.messages import MAX_TEXT, Post
from jurystream.schemes.binary import KIND_LABELS, KINDS, STANCE, STANCE_LABELS, Binary
from jurystream.schemes.item import Item
from jurystream.schemes.scheme import NO, YES
from jurystream_training.recipe import TrainingError
from jurystream_training.sources.published import LONGEST, PUBLISHED
from jurystream_training.sources.row import Part, Row
from jurystream_training.sources.written import WRITTEN, written

ORDINARY = "ordinary"  # marks, in a post's meta, the rows that stand for usual traffic


def read_sources(names: Collection[str], folders: Sequence[Path]) -> Iterator[tuple[Part, Item]]:
    """Every row with its part. A text comes once, and is not trained on if any set holds it out."""
    _check_present(names, folders)
    rows = [(name, row) for name in names for row in _rows(name, folders) if row.text.strip()]
    rows.sort(key=lambda found: found[1].part == "training")
    seen = set()
    for number, (name, row) in enumerate(rows):
        text = " ".join(row.text.lower().split())
        if row.part != "training" or (text not in seen and (name in WRITTEN or len(row.text) <= LONGEST)):
            seen.add(text)
            yield row.part, _item(name, number, row)


def _check_present(names: Collection[str], folders: Sequence[Path]) -> None:
    if unknown := set(names) - {*WRITTEN, *PUBLISHED}:
        raise TrainingError(f"{min(unknown)} is no source: there are {', '.join([*WRITTEN, *PUBLISHED])}")
    missing = {
        PUBLISHED[name].repository: pattern
        for name in names
        if name in PUBLISHED
        for pattern in PUBLISHED[name].files
        if not _files(pattern, folders)
    }
    if missing:
        raise TrainingError(
            f"no folder given as --data holds {', '.join(missing.values())}: "
            f"clone {', '.join(f'github.com/{repository}' for repository in missing)}"
        )


def _files(pattern: str, folders: Sequence[Path]) -> list[Path]:
    return sorted(file for folder in folders for file in folder.rglob(pattern))


def _rows(name: str, folders: Sequence[Path]) -> Iterator[Row]:
    if name in WRITTEN:
        yield from written(name)
        return
    for pattern in PUBLISHED[name].files:
        found = _files(pattern, folders)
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
