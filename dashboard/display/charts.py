"""The geometry of small charts, in percent, so that the SVG fills any width and its text keeps its size."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import date

TOP, BOTTOM = 6, 86


@dataclass(frozen=True)
class Bar:
    week: str
    value: float | None
    text: str
    x: float
    y: float
    width: float
    height: float
    labelled: bool

    @property
    def middle(self) -> float:
        return round(self.x + self.width / 2, 2)


@dataclass(frozen=True)
class Chart:
    title: str
    headline: str
    about: str
    bars: list[Bar]
    rules: list[tuple[float, str]]
    empty: bool


def chart(
    title: str,
    about: str,
    days: Sequence[date],
    values: Sequence[float | None],
    overall: float | None,
    spell: Callable[[float], str],
) -> Chart:
    """None is a period with nothing to measure, which is not the same as nought."""
    ceiling = _ceiling(max((value or 0 for value in values), default=0))
    slot = 100 / len(days)
    bars = []
    for index, (day, value) in enumerate(zip(days, values, strict=True)):
        height = 0 if value is None else max(round(value / ceiling * (BOTTOM - TOP), 2), 0.6)
        text = "no data" if value is None else spell(value)
        box = round((index + 0.18) * slot, 2), round(BOTTOM - height, 2), round(slot * 0.64, 2), height
        bars.append(Bar(f"{day.day} {day:%b}", value, text, *box, labelled=index % 3 == 1))
    rules = [(BOTTOM - part * (BOTTOM - TOP), spell(ceiling * part)) for part in (0, 0.5, 1)]
    headline = "—" if overall is None else spell(overall)
    return Chart(title, headline, about, bars, rules, all(value is None for value in values))


def _ceiling(highest: float) -> float:
    """A round number that halves into another."""
    unit = 10.0 ** math.floor(math.log10(highest or 1))
    steps = (1, 1.2, 1.6, 2, 3, 4, 6, 8, 10) if unit >= 10 else (2, 4, 6, 8, 10)
    return next(unit * step for step in steps if unit * step >= highest)


def sparkline(values: Sequence[float]) -> str:
    """Points for a polyline in a box of 64 by 20."""
    if len(values) < 2:
        return ""
    middle = (max(values) + min(values)) / 2
    span = max(max(values) - min(values), middle / 4) or 1  # A wobble must not look like a cliff.
    step = 60 / (len(values) - 1)
    return " ".join(
        f"{2 + n * step:.1f},{10 - (value - middle) / span * 16:.1f}" for n, value in enumerate(values)
    )
