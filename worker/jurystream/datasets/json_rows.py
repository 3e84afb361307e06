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
REPLIES = {"comments", "replies", "children"}  # a post's other lists, such as its hashtags, hold no posts
USUAL_LISTS = {*REPLIES, "messages", "posts", "items", "data", "results"}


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


def replies_within(row: dict[str, Any], layout: Layout) -> int:
    """How many posts a row holds besides its own."""
    entries = _entries_in(row, layout, "", None, listed=False, in_post=True)
    return sum(bool(layout.texts_in(entry.fields)) for entry in entries)


def _named(cursor: Cursor, layout: Layout) -> Iterator[Row]:
    wanted = {column_name(path).removeprefix(".") for path in layout.lists}
    found: set[str] = set()

    def entries() -> Iterator[Entry]:
        while cursor.peek():
            for entry in _Search(cursor, layout).entries(listed="" in wanted):
                if entry.path in wanted:
                    found.add(entry.path)
                    yield entry

    yield from _listed(entries(), layout)
    if missing := wanted - found:
        raise FileError(f"no list of objects under {min(missing) or '.'}")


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
    if own and (layout.text_column or len(rows) > 1):
        lists = set()
    elif own and (own == "text" or "id" in rows[0][1]):  # else it may be an API's "message": "ok"
        lists = {path for path in lists if USUAL_LISTS.intersection(path.split("."))}
    if not lists or cursor.peek():
        yield from rows
    elif own or len(lists) > 1:
        raise FileError(
            f"there are texts under {' and '.join(filter(None, [own, *sorted(lists)]))}: "
            f"name each list of posts with --list{', or the one post with --text-column' if own else ''}"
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

    def entries(self, listed: bool = False) -> Iterator[Entry]:
        self.rest = yield from self._read("", None, listed, 0)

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
            yield from _entries_in(value, self._layout, path, within, listed, in_post=False)
        elif sign == "[":
            value = []
            for _ in cursor.entries():
                held = self._held
                yield from self._read(path, within, True, depth + 1)
                self._held = held
        else:
            value = {}
            for key in cursor.keys():  # noqa: SIM118 - no dict
                owner = value.get("id") if listed else within
                value[key] = yield from self._read(_below(path, key, listed), owner, False, depth + 1)
            if listed:
                yield Entry(path, within, _fields(value))
        return value


def _entries_in(
    value: Any, layout: Layout, path: str, within: Any, listed: bool, in_post: bool
) -> Iterator[Entry]:
    """Unless lists are named, only replies are looked for inside a post."""
    if isinstance(value, list):
        for each in value:
            yield from _entries_in(each, layout, path, within, True, in_post)
    elif isinstance(value, dict):
        if listed and not in_post:
            yield Entry(path, within, fields := _fields(value))
            in_post = not layout.lists and bool(layout.texts_in(fields))
        owner = value.get("id") if listed else within
        for key, each in value.items():
            if each and isinstance(each, dict | list):
                passed_over = in_post and column_name(key) not in REPLIES
                yield from _entries_in(each, layout, _below(path, key, listed), owner, False, passed_over)


def _below(path: str, key: str, listed: bool) -> str:
    """Replies to replies have the path of the replies, so one name stands for a thread of any depth."""
    step = column_name(key)
    if listed and step == path.rpartition(".")[2]:
        return path
    return f"{path}.{step}" if path else step
