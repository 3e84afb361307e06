import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from jurystream_engine.pictures.layout import Line, in_reading_order


def line(text, left, top, length=200, height=30):
    return Line(text, np.array([[0, 0], [length, 0], [length, height], [0, height]]) + np.array([left, top]))


@pytest.mark.parametrize(
    ("lines", "order"),
    [
        ([line("a", 0, 0), line("b", 0, 32), line("c", 0, 400)], "ab c"),
        ([line("a", 0, 3), line("b", 202, 0), line("c", 0, 34, 400)], "abc"),
        ([line("a", 0, 0), line("b", 0, 32), line("c", 230, 0), line("d", 230, 32)], "ab cd"),
        ([line("a", 0, 20), line("b", 260, 0), line("c", 0, 300), line("d", 260, 290)], "a b c d"),
        ([line("a", 0, 0), line("b", 0, 70), line("c", 300, 0), line("d", 300, 70)], "a b c d"),
        (
            [
                line("a", 0, 0, 440),
                line("b", 0, 34),
                line("c", 0, 66),
                line("d", 240, 34),
                line("e", 240, 66),
            ],
            "a bc de",
        ),
    ],
    ids=[
        "top and bottom",
        "a line in pieces",
        "columns",
        "panels",
        "lists side by side",
        "a heading over columns",
    ],
)
def test_reading_order(lines, order):
    for found in (lines, lines[::-1]):
        assert " ".join("".join(each.text for each in block) for block in in_reading_order(found)) == order


@given(st.lists(st.tuples(*[st.integers(0, 120)] * 4), max_size=12))
def test_every_line_is_read_once(boxes):
    lines = [line(number, *box) for number, box in enumerate(boxes)]
    assert sorted(each.text for block in in_reading_order(lines) for each in block) == list(range(len(lines)))
