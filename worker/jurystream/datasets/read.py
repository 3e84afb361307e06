"""One way in for every file of posts."""

import sys
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from jurystream.datasets import decisions, model_labelled, own
from jurystream.datasets.disk_list import DiskList
from jurystream.datasets.json_rows import replies_within
from jurystream.datasets.layout import Layout, column_name
from jurystream.datasets.parents import FileParents, PipeParents
from jurystream.datasets.rows import name_of, read_rows
from jurystream.errors import FileError
from jurystream.excerpts import printable
from jurystream.messages import MalformedPostError, Source
from jurystream.schemes import SCHEMES
from jurystream.schemes.binary import add_votes
from jurystream.schemes.item import Item

NESTED = "replies inside other posts (name their list too, as in --list . --list replies)"


@dataclass(frozen=True)
class Reading:
    """A shared task's file sets its own source and language. These apply to any other."""

    layout: Layout = Layout()  # noqa: RUF009 - frozen
    source: Source = "forum"
    lang: str | None = None


@contextmanager
def _at(where: str) -> Iterator[None]:
    try:
        yield
    except (FileError, MalformedPostError) as error:
        raise FileError(f"{where}: {error}") from None
    except RecursionError:
        raise FileError(f"{where}: the JSON is nested too deeply") from None
    except KeyError as error:
        raise FileError(f"{where}: the field {error} is missing") from None
    except (TypeError, ValueError, AttributeError):
        raise FileError(f"{where}: the votes or labels are not in the shared task's format") from None


def stream_items(
    path: Path, reading: Reading, with_votes: bool = False, quiet: bool = False
) -> Iterator[Item]:
    """At the file's end, what was left out is counted on stderr."""
    layout, left_out = reading.layout, Counter[str]()
    rereadable = str(path) != "-" and path.is_file()
    parents = FileParents(_texts(path, layout)) if rereadable else PipeParents()
    likes = None if with_votes and rereadable and not layout.votes_column else False  # None: not yet known
    # JSON may give a parent's id only in replies, so only the file's end shows that its name is wrong.
    unseen = layout.parent_id_column and column_name(layout.parent_id_column)
    number = 0
    for number, (where, row) in enumerate(read_rows(path, layout), 1):
        if likes is None and "votes" in row:
            likes = own.counts_likes((row for _, row in read_rows(path, layout)), layout)
        if likes and row.pop("votes", None) is not None:
            left_out["cells of `votes`, which seems to count likes"] += 1
        if unseen and (unseen in row or unseen.partition(".")[0] in row):
            unseen = None
        with _at(where):
            if not layout.lists:
                left_out[NESTED] += replies_within(row, layout)
            found = next(filter(None, (scheme.read_row(row) for scheme in SCHEMES.values())), None)
            if with_votes and decisions.is_decision(row):
                found = decisions.item(row, reading.layout.question)
            if with_votes and model_labelled.is_row(row):
                found = model_labelled.item(row, reading.source)
            if not found:
                found = own.item(row, number, reading.source, layout, with_votes, parents.text_of, left_out)
                if not found:
                    continue
                if reading.lang and not found.post.lang:
                    found.post = found.post.model_copy(update={"lang": reading.lang})
        parents.saw(found.post.id, found.post.text)
        yield found
    if 0 < number == left_out[own.NO_TEXT]:
        raise FileError(f"{name_of(path)}: none of its {number} rows has a text: name it with --text-column")
    if number and unseen:
        raise FileError(f"{name_of(path)}: no row has a column named {layout.parent_id_column}")
    if +left_out and not quiet:
        counts = "; ".join(f"{what}: {count}" for what, count in (+left_out).items())
        print(printable(f"{name_of(path)}: left out {counts}"), file=sys.stderr)


def _texts(path: Path, layout: Layout) -> Iterator[tuple[str, str]]:
    with suppress(FileError):  # the fault is reported when the posts before it have been given out
        for _, row in read_rows(path, layout):
            if isinstance(key := own.id_of(row, layout), str) and isinstance(
                text := own.text_of(row, layout), str
            ):
                yield key, text


def load_items(paths: Iterable[Path], reading: Reading, targets: Sequence[Path] = ()) -> Sequence[Item]:
    """Whole data sets, kept on disk. A user's rows that repeat an id and its text are votes on one post."""
    items: DiskList[Item] = DiskList()
    for path in paths:
        empty = True
        for found in stream_items(path, reading, with_votes=True):
            empty = False
            if first := items.get(found.post.id):
                if found.scheme != own.SCHEME or first.post.text.split() != found.post.text.split():
                    raise FileError(f"{path}: two posts have the id {found.post.id}")
                add_votes(first, found.votes)
                first.model_labels = found.model_labels | first.model_labels
            items.put(first or found, found.post.id)
        if empty:
            raise FileError(f"{path} holds no posts")
    if (named := reading.layout.votes_column) and items and not any(item.votes for item in items):
        raise FileError(f"no post has a vote under {' or '.join(named)}")
    if not targets:
        return items
    by_id = {item.post.id: item for item in items}  # only shared tasks have targets, and those are small
    for path in targets:
        if not _add_targets(by_id, path):
            raise FileError(f"{path} has no target for any of the posts")
    return list(by_id.values())


def _add_targets(items: dict[str, Item], path: Path) -> int:
    rows = [row for _, row in read_rows(path, Layout(file_type="json"))]
    with _at(str(path)):
        for scheme in SCHEMES.values():
            if rows and scheme.is_target(rows[0]):
                return scheme.add_targets(items, rows)
        raise FileError("not a shared task's file of gold labels")
