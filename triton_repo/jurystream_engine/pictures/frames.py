"""From a picture's bytes to the few upright, opaque views that hold what a person could see in it."""

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageOps, ImageSequence

from jurystream.model.sight import MAX_ANIMATED_PIXELS, MAX_FRAMES, MAX_PIXELS, UnreadError

FORMATS = ["JPEG", "PNG", "WEBP", "GIF"]
MOST_READ = 8  # frames of an animation
KEPT_PIXELS = 6_000_000  # a larger picture is shrunk
THUMBNAIL = (48, 48)
ALIKE = 10  # of 255. Frames whose thumbnails differ by less in every place show the same
TOO_MANY_PIXELS = f"it has more than {MAX_PIXELS} pixels"


class View(NamedTuple):
    frame: int
    image: Image.Image
    size: tuple[int, int]  # before it was shrunk


def views(data: bytes) -> Iterator[View]:
    """What is transparent is seen on a light page and on a dark one, since either may hide the words."""
    with _decoding():
        picture = Image.open(io.BytesIO(data), formats=FORMATS)
        frames = _telling_frames(picture) if _count_frames(picture) > 1 else [0]
    for frame in frames:
        with _decoding():
            picture.seek(frame)
            image = _in_colour(ImageOps.exif_transpose(picture))
        size = image.size
        if (scale := (KEPT_PIXELS / (image.width * image.height)) ** 0.5) < 1:
            image.thumbnail((image.width * scale + 1, image.height * scale + 1))
        for page in ("white", "black") if image.getchannel("A").getextrema() != (255, 255) else ("white",):
            yield View(frame, Image.alpha_composite(Image.new("RGBA", image.size, page), image), size)


@contextmanager
def _decoding() -> Iterator[None]:
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except (UnreadError, MemoryError):
        raise
    except Image.DecompressionBombError:
        raise UnreadError("too_large", TOO_MANY_PIXELS) from None
    except Exception:  # each decoder has errors of its own
        raise UnreadError("broken", "the file is damaged or cut short") from None


def _count_frames(picture: Image.Image) -> int:
    """Before anything is decoded. The further images in a camera's JPEG are never shown."""
    _check_pixels(picture, 1)
    count = 1 if picture.format == "MPO" else getattr(picture, "n_frames", 1)
    if count > MAX_FRAMES:
        raise UnreadError("too_large", f"it has more than {MAX_FRAMES} frames")
    _check_pixels(picture, count)
    return count


def _check_pixels(picture: Image.Image, frames: int) -> None:
    if (pixels := picture.width * picture.height) > MAX_PIXELS:
        raise UnreadError("too_large", TOO_MANY_PIXELS)
    if pixels * frames > MAX_ANIMATED_PIXELS:
        raise UnreadError("too_large", f"its frames have more than {MAX_ANIMATED_PIXELS} pixels in all")


def _telling_frames(picture: Image.Image) -> list[int]:
    """The first, and then each time the one least like those taken. So a frame that only flashes is found."""
    small = []
    for count, frame in enumerate(ImageSequence.Iterator(picture), 1):
        _check_pixels(frame, count)  # a GIF can grow from frame to frame
        small.append(np.asarray(_in_colour(frame).convert("RGBa").resize(THUMBNAIL, Image.Resampling.BOX)))
    thumbnails = np.array(small, np.float32).reshape(len(small), -1)
    taken, distances = [0], np.full(len(small), np.inf)
    while len(taken) < MOST_READ:
        differences = np.abs(thumbnails - thumbnails[taken[-1]])
        distances = np.minimum(distances, np.square(differences).sum(1) * (differences.max(1) >= ALIKE))
        if not distances.any():
            break
        taken.append(int(distances.argmax()))
    return sorted(taken)


def _in_colour(image: Image.Image) -> Image.Image:
    if image.mode.startswith("I"):  # 16 bits of grey, which `convert` would clip to white
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    return image.convert("RGBA")
