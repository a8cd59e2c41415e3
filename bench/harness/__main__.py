"""Runs Rowhouse and its peers in turns on the same work, and checks their answers.

The figures of each suite replace its earlier ones in bench/results.json, from which the tables and
the chart of the manual are written. With --quick or --alone all that goes to target/bench instead.
"""

import argparse
import os
import sys
import time
import traceback
from dataclasses import replace
from pathlib import Path

from . import machine, pages
from .commands import ROOT, Failure, require, say, timed
from .figures import Figures, load, save
from .rig import QUICK, Rig, Settings
from .suites import SUITES

RESULTS = Path("bench", "results.json")
LONG = ("native", "tails", "front", "cold", "cap", "series")
LIVE = [name for name in SUITES if name.startswith("live_")]


def arguments() -> argparse.Namespace:
    listed = "\n".join(f"  {name:10} {suite.__doc__}" for name, suite in SUITES.items())
    parser = argparse.ArgumentParser(
        prog="bench/run",
        description=__doc__,
        epilog=f"suites, of which all but {', '.join(LONG)} and live run by default:\n{listed}\n  live       The three live_*",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("suites", nargs="*", metavar="SUITE")
    parser.add_argument("--quick", action="store_true", help="at a tiny scale, as a smoke test")
    parser.add_argument("--alone", action="store_true", help="without the peers, for tuning")
    parser.add_argument("--render", action="store_true", help="measure nothing; only write the pages")
    parser.add_argument("--rounds", type=int, help=f"default: {Settings.rounds}")
    parser.add_argument("--rows", type=int, help=f"of YCSB's table; default: {Settings.rows}")
    parser.add_argument("--rekey-rows", type=int, help=f"of the table of live_rekey; default: {Settings.rekey_rows}")
    parser.add_argument("--seconds", type=float, help=f"of one turn; default: {Settings.seconds}")
    args = parser.parse_args()
    args.suites = [name for given in args.suites for name in (LIVE if given == "live" else [given])]
    for name in set(args.suites) - set(SUITES):
        parser.error(f"there is no suite {name}; choose from {', '.join(SUITES)}")
    if any(number is not None and number <= 0 for number in (args.rounds, args.rows, args.rekey_rows, args.seconds)):
        parser.error("--rounds, --rows, --rekey-rows and --seconds must be above 0")
    return args


def binary() -> Path:
    if not os.environ.get("ROWHOUSE"):
        say("building Rowhouse")
        timed("cargo", "build", "--release", "--locked")
        target = Path(os.environ.get("CARGO_TARGET_DIR", ROOT / "target"))
        os.environ["ROWHOUSE"] = str(target / "release" / "rowhouse")
    return Path(os.environ["ROWHOUSE"])


def run(name: str, rig: Rig, out: Path) -> None:
    say(f"== {name}")
    figures, start = Figures(machine.describe(rig.binary)), time.monotonic()
    SUITES[name].measure(rig, figures)
    results = load(out / RESULTS) | {name: figures}
    save(results, out / RESULTS)
    pages.write(results, out)
    print(pages.section(name, figures), end="\n\n", flush=True)
    say(f"{name} took {time.monotonic() - start:.0f} s")


def main() -> None:
    args = arguments()
    given = {name: value for name in ("rounds", "rows", "rekey_rows", "seconds") if (value := getattr(args, name))}
    settings = replace(QUICK if args.quick else Settings(), peers=not args.alone, **given)
    out = ROOT / "target" / "bench" if args.quick or args.alone else ROOT
    if args.render:
        return pages.write(load(out / RESULTS), out)

    usual = set(SUITES) - {*LONG, *LIVE, *(["cluster"] if args.alone else [])}
    left = [name for name in SUITES if name in (args.suites or usual)]
    failed = []
    with Rig(settings, binary()) as rig:
        while left:
            name = left.pop(0)
            try:
                run(name, rig, out)
            except Exception as failure:  # Whatever ends one suite, the others still run.
                say(f"error: {failure}" if isinstance(failure, Failure) else traceback.format_exc())
                failed.append(name)
            if name in failed or not any(SUITES[other].USES_HBASE for other in left):
                rig.stop_hbase()
    print(pages.targets(pages.comparisons(load(out / RESULTS))))
    require(not failed, f"these suites failed, and their figures stay as they were: {', '.join(failed)}")


try:
    main()
except Failure as failure:
    sys.exit(f"error: {failure}")
