"""A list that lives on disk, so that memory does not grow with a file."""

import pickle
import sqlite3
import weakref
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, TypeVar, overload

from jurystream.errors import JurystreamError

Entry = TypeVar("Entry")


class DiskList(Sequence[Entry]):
    """Entries in the order that they came. What it gives out are copies: `put` a changed one back."""

    def __init__(self, entries: Iterable[Entry] = ()) -> None:
        # With no name, SQLite uses a file that only this process can reach, and that never outlives it.
        self._store = sqlite3.connect("", check_same_thread=False)
        weakref.finalize(self, self._store.close)
        self._ask("CREATE TABLE entries (place INTEGER PRIMARY KEY, key TEXT UNIQUE, entry BLOB)")
        for entry in entries:
            self.put(entry)

    def _ask(self, query: str, *values: Any) -> sqlite3.Cursor:
        try:
            return self._store.execute(query, values)
        except sqlite3.OperationalError as error:
            raise JurystreamError(
                f"no room for a temporary copy of the posts ({error}): set TMPDIR"
            ) from None

    def _entries(self, condition: str, *values: Any) -> Iterator[Entry]:
        for [entry] in self._ask(f"SELECT entry FROM entries WHERE {condition} ORDER BY place", *values):
            yield pickle.loads(entry)

    def put(self, entry: Entry, key: str | None = None) -> None:
        """Append, or replace the entry that has this key."""
        self._ask(
            "INSERT INTO entries (key, entry) VALUES (?, ?) "
            "ON CONFLICT (key) DO UPDATE SET entry = excluded.entry",
            key,
            pickle.dumps(entry),
        )

    def get(self, key: str) -> Entry | None:
        return next(self._entries("key = ?", key), None)

    def __len__(self) -> int:
        return int(self._ask("SELECT max(place) FROM entries").fetchone()[0] or 0)

    def __iter__(self) -> Iterator[Entry]:
        return self._entries("1")

    @overload
    def __getitem__(self, at: int) -> Entry: ...

    @overload
    def __getitem__(self, at: slice) -> list[Entry]: ...

    def __getitem__(self, at: int | slice) -> Entry | list[Entry]:
        places = range(1, len(self) + 1)[at]
        if isinstance(places, int):
            return next(self._entries("place = ?", places))
        return [entry for place in places for entry in self._entries("place = ?", place)]
