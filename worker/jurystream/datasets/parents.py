"""Finds the text that a reply answers, from its id."""

from collections import OrderedDict
from collections.abc import Iterable

from jurystream.datasets.disk_list import DiskList

REMEMBERED = 10_000_000  # characters
PER_POST = 200  # what remembering a post costs beside its text


class FileParents:
    """A parent may stand anywhere in a file. The first reply has the file read once more, onto disk."""

    def __init__(self, texts: Iterable[tuple[str, str]]) -> None:
        self._unread = iter(texts)
        self._texts: DiskList[str] = DiskList()

    def saw(self, key: str, text: str) -> None:
        pass

    def text_of(self, key: str) -> str | None:
        for each, text in self._unread:
            self._texts.put(text, ascii(each))  # SQLite refuses half an emoji
        return self._texts.get(ascii(key))


class PipeParents:
    """A pipe is read once and may never end, so only its latest posts can be parents."""

    def __init__(self) -> None:
        self._texts: OrderedDict[str, str] = OrderedDict()
        self._size = 0

    def saw(self, key: str, text: str) -> None:
        self._size += len(text) + (-len(self._texts.pop(key)) if key in self._texts else PER_POST)
        self._texts[key] = text
        while self._size > REMEMBERED:
            self._size -= len(self._texts.popitem(last=False)[1]) + PER_POST

    def text_of(self, key: str) -> str | None:
        return self._texts.get(key)
