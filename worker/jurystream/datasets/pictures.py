"""A picture's file, or a folder of them, as posts. Each has its path as its id."""

import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

from jurystream.datasets.own import SCHEME
from jurystream.datasets.read import Reading, stream_items
from jurystream.errors import FileError
from jurystream.excerpts import printable
from jurystream.messages import Post
from jurystream.model.sight import MAX_BYTES, SIGNATURE
from jurystream.schemes.item import Item

# Also formats that are not read, so that such a file gets a verdict which says so.
SUFFIXES = ".jpg .jpeg .jfif .png .apng .webp .gif .avif .heic .heif .jxl .bmp .tif .tiff .svg"
LONGEST_ID = 256


def posts_in(paths: Iterable[Path], reading: Reading, quiet: bool = False) -> Iterator[Item]:
    """Each path is a picture, a folder of them, or a file of posts."""
    for path in paths:
        if holds_pictures(path):
            yield from _picture_items(path, reading, quiet)
        else:
            yield from stream_items(path, reading, quiet=quiet)


def holds_pictures(path: Path) -> bool:
    return str(path) != "-" and (path.is_dir() or _is_picture(path))


def _picture_items(path: Path, reading: Reading, quiet: bool) -> Iterator[Item]:
    """Folders within are read too, but nothing hidden."""
    inside = (file for file in path.rglob("*") if not any(x[0] == "." for x in file.relative_to(path).parts))
    files = sorted(filter(Path.is_file, inside)) if path.is_dir() else [path]
    if not (pictures := list(filter(_is_picture, files))):
        raise FileError(f"{path} is a folder with no pictures in it")
    if (others := len(files) - len(pictures)) and not quiet:
        print(printable(f"{path}: left out files that are no pictures: {others}"), file=sys.stderr)
    for file in pictures:
        name = str(file).encode(errors="backslashreplace").decode()
        # One byte too many is enough for the verdict to say so. An empty file is a broken picture.
        fields = {
            "id": name[-LONGEST_ID:],
            "image": _start(file, MAX_BYTES + 1) or b"\0",
            "lang": reading.lang,
        }
        yield Item(Post.of(fields), reading.source, SCHEME)


def _is_picture(path: Path) -> bool:
    return path.is_file() and (
        path.suffix.lower() in SUFFIXES.split() or bool(SIGNATURE.match(_start(path, 12)))
    )


def _start(path: Path, size: int) -> bytes:
    try:
        with path.open("rb") as file:
            return file.read(size)
    except OSError as error:
        raise FileError(f"{path}: {error.strerror}") from None
