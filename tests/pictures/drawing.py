"""Pictures with words, drawn in the font that comes with Pillow."""

import io
import struct
import zlib

from PIL import Image, ImageDraw, ImageFont

FONT = ImageFont.load_default(34)


def page(*texts, size=(520, 240), paper="white", ink="black"):
    """Each text is a string, or a place and a string."""
    image = Image.new("RGBA", size, paper)
    for text in texts:
        place, words = ((30, 40), text) if isinstance(text, str) else text
        ImageDraw.Draw(image).text(place, words, ink, FONT)
    return image


def saved(image, kind="PNG", **options):
    file = io.BytesIO()
    (image.convert("RGB") if kind == "JPEG" else image).save(file, kind, **options)
    return file.getvalue()


def meme(words):
    return saved(page(words))


def animated(frames, kind="GIF"):
    return saved(frames[0], kind, save_all=True, append_images=frames[1:], duration=40)


def claiming(width, height):
    """A tiny PNG whose header gives this size."""
    data = saved(Image.new("1", (1, 1)))
    header = b"IHDR" + struct.pack(">II", width, height) + data[24:29]
    return data[:12] + header + struct.pack(">I", zlib.crc32(header)) + data[33:]
