"""Rows from JSON: one to a line, in a list, keyed by id, or in a list somewhere inside an object."""

from collections.abc import Generator, Iterable, Iterator
from typing import Any, NamedTuple

from jurystream.datasets import platforms
from jurystream.datasets.disk_list import DiskList
from jurystream.datasets.json_cursor import TOO_LONG, Cursor
from jurystream.datasets.layout import MAX_HELD, Layout, Row, column_name
from jurystream.errors import FileError
from jurystream.messages import MAX_META_DEPTH

AT_ONCE = 1_000_000  # characters; a longer list or object is read entry by entry
LISTS_SHOWN = 8
USUAL_LISTS = {"comments", "messages", "posts", "replies", "items", "data", "results"}


class Entry(NamedTuple):
    """An object in a list."""

    path: str  # of the list
    within: Any  # the id of the entry that holds the list, such as a chat among chats
    fields: dict[str, Any]


def json_rows(cursor: Cursor, layout: Layout) -> Iterator[Row]:
    try:
        yield from _named(cursor, layout) if layout.lists else _unnamed(cursor, layout)
    except RecursionError:
        raise cursor.fault("the JSON is nested too deeply") from None


def _named(cursor: Cursor, layout: Layout) -> Iterator[Row]:
    wanted, found = set(map(column_name, layout.lists)), set()

    def entries() -> Iterator[Entry]:
        while cursor.peek():
            for entry in _Search(cursor, layout).entries():
                if entry.path in wanted:
                    found.add(entry.path)
                    yield entry

    yield from _listed(entries(), layout)
    if missing := wanted - found:
        raise FileError(f"no list of objects under {min(missing)}")


def _unnamed(cursor: Cursor, layout: Layout) -> Iterator[Row]:
    if cursor.peek() == "{":
        yield from _first_object(cursor, layout)
    while sign := cursor.peek():
        if sign == "[":
            yield from (_row(f"entry {number}", cursor.value()) for number in cursor.entries())
        else:
            yield from _rows_of(f"line {cursor.line}", cursor.value(), layout)


def _first_object(cursor: Cursor, layout: Layout) -> Iterator[Row]:
    """It is the first of many rows, or the whole export. Only its end tells, so its lists wait on disk."""
    where, search = f"line {cursor.line}", _Search(cursor, layout)
    entries: DiskList[Entry] = DiskList()
    lists: set[str] = set()
    for entry in search.entries():
        entries.put(entry)
        if len(lists) < LISTS_SHOWN and layout.texts_in(entry.fields):
            lists.add(entry.path)
    rows = list(_rows_of(where, search.rest, layout))
    own = next((name for _, row in rows for name in layout.texts_in(row)), None)
    if own:  # a post's own lists, such as its hashtags, are no posts
        lists &= set() if layout.text_column else USUAL_LISTS
    if not lists or cursor.peek():
        yield from rows
    elif own or len(lists) > 1:
        raise FileError(
            f"there are texts under {' and '.join(filter(None, [own, *sorted(lists)]))}: "
            f"name the list of posts with --list{', or the one post with --text-column' if own else ''}"
        )
    else:
        yield from _listed((entry for entry in entries if entry.path in lists), layout)


def _listed(entries: Iterable[Entry], layout: Layout) -> Iterator[Row]:
    for number, (_, within, fields) in enumerate(entries, 1):
        if not layout.texts_in(fields):  # such as a sticker, or someone joining
            fields = fields | {layout.text_columns[0]: None}
        yield f"entry {number}", platforms.in_chat(fields, within)


def _rows_of(where: str, value: Any, layout: Layout) -> Iterator[Row]:
    """An object of objects is keyed by id, as EXIST's files are, unless the text's path starts in it."""
    if isinstance(value, dict) and value and all(isinstance(row, dict) for row in value.values()):
        start, dot, _ = layout.text_columns[0].partition(".")
        if not (dot and start in map(column_name, value)):
            return (_row(f"entry {n}", {"id": key, **row}) for n, (key, row) in enumerate(value.items(), 1))
    return iter([_row(where, value)])


def _row(where: str, value: Any) -> Row:
    if not isinstance(value, dict):
        raise FileError(f"{where}: not a JSON object")
    return where, _fields(value)


def _fields(value: dict[str, Any]) -> dict[str, Any]:
    return {column_name(key): field for key, field in value.items()}


class _Search:
    """Goes through one value for the objects in its lists. `rest` is the value without its long lists."""

    def __init__(self, cursor: Cursor, layout: Layout) -> None:
        self._cursor, self._layout = cursor, layout
        self._held = 0
        self.rest: Any = None

    def entries(self) -> Iterator[Entry]:
        self.rest = yield from self._read("", None, False, 0)

    def _read(self, path: str, within: Any, listed: bool, depth: int) -> Generator[Entry, None, Any]:
        cursor = self._cursor
        if depth > MAX_META_DEPTH:
            raise cursor.fault("the JSON is nested too deeply")
        sign, start = cursor.peek(), cursor.passed
        value = cursor.value_within(AT_ONCE) if sign in ("[", "{") else cursor.value()
        if value is not TOO_LONG:
            self._held += cursor.passed - start + len(path)
            if self._held > MAX_HELD:
                raise cursor.fault(f"past {MAX_HELD} characters, posts must be in a list or JSON Lines")
            yield from self._inside(value, path, within, listed)
        elif sign == "[":
            for _ in cursor.entries():
                held = self._held
                yield from self._read(path, within, True, depth + 1)
                self._held = held
        else:
            value = {}
            for key in cursor.keys():  # noqa: SIM118 - no dict
                owner = value.get("id") if listed else within
                value[key] = yield from self._read(_below(path, key), owner, False, depth + 1)
            if listed:
                yield Entry(path, within, _fields(value))
        return value

    def _inside(self, value: Any, path: str, within: Any, listed: bool) -> Iterator[Entry]:
        if isinstance(value, list):
            for each in value:
                yield from self._inside(each, path, within, True)
        elif isinstance(value, dict):
            if listed:
                yield Entry(path, within, fields := _fields(value))
                if not self._layout.lists and self._layout.texts_in(fields):
                    return
            for key, each in value.items():
                if isinstance(each, dict | list):
                    yield from self._inside(
                        each, _below(path, key), value.get("id") if listed else within, False
                    )


def _below(path: str, key: str) -> str:
    return f"{path}.{column_name(key)}" if path else column_name(key)
