"""Figures as the cells of Markdown tables. What was not measured shows as a dash."""

import math
from collections.abc import Iterable, Sequence

from jobs import Measurement

MISSING = "–"


def ratio(top: float, bottom: float) -> float:
    return top / bottom if bottom else math.nan


def number(value: float, unit: str = "") -> str:
    """Three significant digits, without an exponent."""
    if math.isnan(value):
        return MISSING
    decimals = max(2 - math.floor(math.log10(abs(value))), 0) if value else 0
    return f"{value:,.{min(decimals, 4)}f}{unit}"


def whole(value: float) -> str:
    return MISSING if math.isnan(value) else f"{value:,.0f}"


def times(value: float) -> str:
    return number(value, "×")


def gigabytes(size: float) -> str:
    return number(size / 1e9)


def peer_seconds(peer: Measurement, name: str = "fit") -> str:
    if math.isnan(peer[name]):
        return MISSING
    return ("> " if peer.stopped else "") + number(peer[name]) + ("†" if peer["unconverged"] > 0 else "")


def lead(peer: Measurement, ours: Measurement, name: str = "fit") -> str:
    """How many times sooner fereg is."""
    value = ratio(peer[name], ours[name])
    return ("> " if peer.stopped and not math.isnan(value) else "") + times(value)


def largest_difference(got: dict[str, float], reference: dict[str, float]) -> str:
    """Relative to the reference."""
    if not got or not reference:
        return MISSING
    if got.keys() != reference.keys():
        return "other terms"
    largest = max(abs(got[name] - value) / abs(value or 1) for name, value in reference.items())
    return f"{largest:.0e}" if largest else "0"


def difference(got: Measurement, reference: Measurement) -> str:
    return largest_difference(got.estimates, reference.estimates)


def markdown_table(header: Sequence[object], rows: Iterable[Sequence[object]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(
        "| " + " | ".join(str(cell).replace("|", "\\|") for cell in line) + " |" for line in lines
    )
