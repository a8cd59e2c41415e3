"""Figures as Markdown."""

import re
from collections.abc import Iterable
from statistics import median

from .figures import OURS, Figures


def number(value: float) -> str:
    """Three digits of it."""
    rounded = float(f"{value:.3g}")
    return f"{rounded:,.0f}" if rounded >= 100 else f"{rounded:#.3g}"


def spread(values: list[float]) -> str:
    """Half the range of the rounds, as a share of their median."""
    if len(set(values)) < 2 or not median(values):
        return ""
    return f" ±{(max(values) - min(values)) / 2 / median(values):.0%}"


def figure(values: list[float]) -> str:
    return number(median(values)) + spread(values) if values else ""


def times(ratio: float) -> str:
    return f"{ratio:.0f}" if ratio >= 9.95 else f"{ratio:.1f}" if ratio >= 1.05 else f"{ratio:.2f}"


def lead(ratios: list[float]) -> str:
    """A loss is in bold."""
    if not ratios:
        return ""
    text = f"{times(median(ratios))}×"
    return f"**{text}**" if median(ratios) < 1 else text


def verdict(is_met: bool) -> str:
    return "Yes" if is_met else "**No**"


def table(header: list[str], rows: Iterable[list[str]]) -> str:
    lines = ["| " + " | ".join(row) + " |" for row in (header, *rows)]
    return "\n".join([lines[0], "|---" * len(header) + "|", *lines[1:]])


def by_engine(figures: Figures, measures: list[str]) -> str:
    """A row for each measure of each work, and a column for each engine, with Rowhouse's lead."""
    engines = list({engine: None for measure in measures for engine in figures.engines(measure)})

    def cell(measure: str, work: str, engine: str) -> str:
        ahead = lead(figures.lead(measure, work, engine)) if engine != OURS else ""
        return figure(figures.get(measure, work, engine)) + (f" ({ahead})" if ahead else "")

    rows = (
        [f"{work}, {measure}", *(cell(measure, work, engine) for engine in engines)]
        for measure in measures
        for work in figures.works(measure)
    )
    return table(["", *engines], rows)


def by_measure(figures: Figures, measures: list[str], peer: str = "") -> str:
    """A row for each work, and a column for each measure, followed by the peer's."""
    peers = [peer] if peer in figures.engines(measures[0]) else []

    def cells(measure: str, work: str) -> list[str]:
        theirs = [(figures.get(measure, work, it), figures.lead(measure, work, it)) for it in peers]
        beside = [f"{figure(values)} ({lead(ratios)})" if values else "" for values, ratios in theirs]
        return [figure(figures.get(measure, work)), *beside]

    header = [
        title
        for measure in measures
        for title in (re.sub(r"^[a-z](?!\d)", lambda first: first[0].upper(), measure), *peers)
    ]
    rows = (
        [work, *(cell for measure in measures for cell in cells(measure, work))] for work in figures.works(measures[0])
    )
    return table(["", *header], rows)
