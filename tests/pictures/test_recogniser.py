"""The real networks, in their own process."""

import os
import random
import signal
import sys
from contextlib import closing

import numpy as np
import pytest
from PIL import Image, ImageDraw

from jurystream.model.sight import MAX_FRAMES
from jurystream_engine.pictures import recogniser as limits
from jurystream_engine.pictures.layout import Line
from jurystream_engine.pictures.recogniser import Recogniser
from jurystream_engine.pictures.words import _legible
from tests.pictures.drawing import animated, claiming, meme, page, saved

WORDS = "the river walks today"
CLEAR = (0, 0, 0, 0)
ORIENTATION = 274


@pytest.fixture(scope="module")
def recogniser():
    with closing(Recogniser(threads=1)) as running:
        yield running


@pytest.fixture
def look(recogniser):
    return lambda data: recogniser.submit(data).result()


def on_its_side():
    exif = Image.Exif()
    exif[ORIENTATION] = 6
    return saved(page(WORDS).rotate(90, expand=True), "JPEG", exif=exif)


@pytest.mark.parametrize(
    "picture",
    {
        **{kind: saved(page(WORDS), kind) for kind in ("JPEG", "PNG", "WEBP", "GIF")},
        "turned by EXIF": on_its_side(),
        "CMYK": saved(page(WORDS).convert("CMYK"), "jpeg"),
        "16 bits": saved(Image.fromarray(np.asarray(page(WORDS).convert("L"), np.uint16) * 200 + 9000)),
        "black on nothing": saved(page(WORDS, paper=CLEAR)),
        "white on nothing": saved(page(WORDS, paper=CLEAR, ink="white"), "WEBP"),
        "red on nothing": saved(page(WORDS, paper=CLEAR, ink="red"), "GIF"),
        "with a camera's preview": saved(
            page(WORDS).convert("RGB"), "MPO", save_all=True, append_images=[page("paper").convert("RGB")]
        ),
    }.items(),
    ids=lambda picture: picture[0],
)
def test_a_picture_gives_its_words_once_and_their_box_as_it_is_shown(look, picture):
    sight = look(picture[1])
    assert (sight.text, sight.width, sight.height, sight.fault) == (WORDS, 520, 240, None)
    [place] = sight.places
    assert np.allclose(place.box, (30, 44, 340, 78), atol=22)


@pytest.mark.parametrize("angle", [12, 90, 180, 270])
def test_writing_is_read_in_order_however_it_is_turned(look, angle):
    turned = page("the river walks\nunder green trees").rotate(
        angle, Image.Resampling.BICUBIC, True, fillcolor="white"
    )
    assert look(saved(turned)).text == "the river walks under green trees"


def test_a_box_is_in_the_pixels_of_the_picture_as_sent(look):
    [place] = look(saved(page(WORDS).resize((4160, 1920)), "JPEG")).places
    assert np.allclose(np.divide(place.box, 8), (30, 44, 340, 78), atol=22)


def test_columns_are_read_one_after_the_other_and_a_divided_word_is_joined(look):
    columns = page(((20, 30), "the green\nbus is wai-\nting here"), ((290, 30), "paper on\nthe table"))
    assert look(saved(columns)).text == "the green bus is waiting here\npaper on the table"


@pytest.mark.parametrize("kind", ["GIF", "WEBP", "PNG"])
def test_words_in_a_single_frame_are_found_and_a_lasting_caption_comes_once(look, kind):
    frames = [page(WORDS, *[((30, 120), "green paper")] * (number == 13)) for number in range(20)]
    for number, frame in enumerate(frames):
        ImageDraw.Draw(frame).point((number, 0), "black")  # or the encoder would merge them
    sight = look(animated(frames, kind))
    assert sight.text == f"{WORDS}\ngreen paper"
    assert [place.frame for place in sight.places] == [0, 13]


@pytest.mark.parametrize("size", [(300, 200), (1, 1), (20_000, 1), (2, 9000)])
def test_a_picture_of_any_shape_may_have_no_words(look, size):
    sight = look(saved(Image.linear_gradient("L").resize(size)))
    assert (sight.text, sight.fault, sight.width) == ("", None, size[0])


def test_writing_that_comes_out_blank_is_not_taken_for_no_words():
    def line(text, length, height):
        return Line(text, np.array([[0, 0], [length, 0], [length, height], [0, height]]))

    foreign, watermark, pattern = (
        (line("", 600, 50), 0),
        (line("example.org", 90, 15), 1),
        (line("o", 90, 80), 0.7),
    )
    assert _legible([foreign, watermark]) == ([watermark[0]], True)
    assert _legible([pattern, watermark]) == ([watermark[0]], False)


@pytest.mark.parametrize(
    ("picture", "fault", "cause"),
    [
        (lambda: b"<svg/>", "broken", "no JPEG, PNG, WebP or GIF"),
        (lambda: saved(page(WORDS), "JPEG")[:2000], "broken", "cut short"),
        (lambda: claiming(6000, 6000), "too_large", "25000000 pixels"),
        (lambda: claiming(2**30, 2**30), "too_large", "25000000 pixels"),
        (
            lambda: animated([Image.new("L", (2, 2), n % 2 * 99) for n in range(MAX_FRAMES + 1)]),
            "too_large",
            "500 frames",
        ),
    ],
)
def test_a_bad_picture_is_refused_with_its_cause(look, picture, fault, cause):
    sight = look(picture())
    assert (sight.fault, sight.text) == (fault, "")
    assert cause in sight.cause


def test_damaged_files_are_read_or_refused_by_the_same_process(look, recogniser):
    rng, small = random.Random(0), page(((4, 0), "bus"), size=(64, 48))
    look(meme(WORDS))
    process = recogniser.process
    for kind in ("JPEG", "PNG", "WEBP", "GIF") * 5:
        data = bytearray(saved(small, kind))
        for at in rng.sample(range(12, len(data)), 5):
            data[at] = rng.randrange(256)
        assert look(bytes(data)).fault in (None, "broken", "too_large")
    assert recogniser.process is process


def test_a_process_that_was_killed_is_started_again(look, recogniser):
    look(meme(WORDS))
    os.kill(recogniser.process.pid, signal.SIGKILL)
    assert look(meme(WORDS)).text == WORDS


def test_the_process_starts_for_a_picture_and_ends_when_idle(monkeypatch):
    monkeypatch.setattr(limits, "IDLE_SECONDS", 0.1)
    with closing(Recogniser(1)) as own:
        own.submit(b".").result()
        assert own.process is None
        assert own.submit(meme(WORDS)).result().text == WORDS
        assert own.process.wait(60) == 0


@pytest.mark.parametrize(
    ("limit", "value", "cause"), [("CPU_SECONDS", 0.01, "CPU seconds"), ("MEMORY", 10**8, "memory")]
)
def test_a_picture_gets_only_so_much_time_and_memory(monkeypatch, limit, value, cause):
    monkeypatch.setattr(limits, limit, value)
    with closing(Recogniser(1)) as own:
        sight = own.submit(saved(Image.new("1", (4900, 4900)))).result()
    assert sight.fault == "too_large"
    assert cause in sight.cause


def test_without_the_extra_the_cause_names_it(monkeypatch, look):
    monkeypatch.setitem(sys.modules, "rapidocr", None)
    sight = look(meme(WORDS))
    assert sight.fault == "not_read"
    assert "[pictures] extra" in sight.cause
