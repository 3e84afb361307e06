"""The coordinates of a figure over time. The template draws them as SVG."""

from collections.abc import Callable, Iterable, Mapping
from datetime import date
from itertools import groupby
from typing import NamedTuple

from jurystream.console.estimates import Estimate

LEFT, RIGHT, TOP, BOTTOM = 52, 328, 10, 120
SHARES = (0.002, 0.004, 0.01, 0.02, 0.04, 0.06, 0.1, 0.2, 0.4, 0.6, 1)
VAGUE = 0.5  # a share with a wider interval gets no point. Or each day with no miss would show a recall of 1
WAITS = (10, 60, 240, 600, 1200, 3600, 14_400, 28_800, 86_400, 4 * 86_400, 14 * 86_400)


class Point(NamedTuple):
    x: float
    y: float
    low: float
    high: float
    title: str
    vague: bool


class Plot(NamedTuple):
    bands: list[list[Point]]  # a day with no figure leaves a gap
    lines: list[list[Point]]
    levels: list[tuple[float, str]]
    first: date
    last: date


def plot(
    figures: Mapping[date, Estimate | None], tops: tuple[float, ...], words: Callable[[float], str]
) -> Plot:
    highest = max((each.high for each in figures.values() if each), default=tops[-1])
    top, width = next((top for top in tops if top >= highest), highest), (RIGHT - LEFT) / len(figures)

    def height(value: float) -> float:
        return round(BOTTOM - (BOTTOM - TOP) * value / top, 1)

    def point(place: int, day: date, figure: Estimate) -> Point:
        value, low, high = map(words, figure)
        x = round(LEFT + width * (place + 0.5), 1)
        return Point(
            x,
            height(figure.value),
            height(figure.low),
            height(figure.high),
            f"{day}: {value} ({low} to {high})",
            tops is SHARES and figure.high - figure.low > VAGUE,
        )

    points = [each and point(place, day, each) for place, (day, each) in enumerate(figures.items())]
    sure = (None if each and each.vague else each for each in points)
    levels = [(height(level), words(level)) for level in (0, top / 2, top)]
    return Plot(_runs(points), _runs(sure), levels, min(figures), max(figures))


def _runs(points: Iterable[Point | None]) -> list[list[Point]]:
    return [list(filter(None, run)) for known, run in groupby(points, bool) if known]
