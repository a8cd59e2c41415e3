"""Fills the blocks of the manual from `<!-- bench: NAME -->` to `<!-- end -->`.

NAME is a suite, `chart`, `targets` or `headline`. A block with no figures is left as it is.
"""

import re
from pathlib import Path
from statistics import median

from . import chart
from .commands import ROOT
from .figures import Comparison, Figures
from .markdown import lead, spread, table, times, verdict
from .suites import SUITES

PAGES = ("README.md", "bench/README.md", "docs/performance.md", "docs/key-design.md")
BLOCK = re.compile(r"^(<!-- bench: (\w+) -->\n).*?^(<!-- end -->)", re.M | re.S)


def section(name: str, figures: Figures) -> str:
    facts = figures.facts
    return f"{SUITES[name].show(figures)}\n\n{facts.scale}. {', '.join(facts.versions)}; {facts.date}."


def comparisons(results: dict[str, Figures]) -> list[Comparison]:
    found = (it for name in SUITES if name in results for it in SUITES[name].compare(results[name]))
    return [comparison for comparison in found if comparison.leads]


def targets(compared: list[Comparison]) -> str:
    def row(it: Comparison) -> list[str]:
        aim = it.wording or (f"{it.target:g}×" if it.target else "")
        met = verdict(median(it.leads) >= it.target) if it.target else ""
        return [it.work, it.peer, lead(it.leads) + spread(it.leads), aim, met]

    return table(["Work", "Peer", "Rowhouse's lead", "Target", "Met"], map(row, compared)) if compared else ""


def headline(compared: list[Comparison]) -> str:
    return "\n".join(f"- {it.headline.format(times(median(it.leads)))}" for it in compared if it.headline)


def write(results: dict[str, Figures], out: Path) -> None:
    for page in PAGES:
        (out / page).parent.mkdir(parents=True, exist_ok=True)
    blocks = {name: section(name, figures) for name, figures in results.items()}
    if compared := comparisons(results):
        (out / "docs" / "performance.svg").write_text(chart.draw(compared))
        machines = " and on ".join(sorted({figures.facts.machine for figures in results.values()}))
        if disks := " and ".join(sorted({figures.facts.disk for figures in results.values()} - {""})):
            machines += f", with {disks}"
        blocks["chart"] = f"![Rowhouse's lead over each peer](performance.svg)\n\nMeasured on {machines}."
        blocks |= {"targets": targets(compared), "headline": headline(compared)}

    def fill(block: re.Match[str]) -> str:
        return f"{block[1]}\n{blocks[block[2]]}\n\n{block[3]}" if blocks.get(block[2]) else block[0]

    for page in PAGES:
        (out / page).write_text(BLOCK.sub(fill, (ROOT / page).read_text()))
