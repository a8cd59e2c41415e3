"""Runs YCSB against the server that Java is pointed at, and measures that server's process."""

import argparse
import json
import os
import re
import statistics
import subprocess
import sys
from dataclasses import asdict, dataclass
from pathlib import Path

MIXES: dict[str, dict[str, float]] = {
    "A": {"read": 0.5, "update": 0.5},
    "B": {"read": 0.95, "update": 0.05},
    "C": {"read": 1},
    "F": {"read": 0.5, "readmodifywrite": 0.5},
    "D": {"read": 0.95, "insert": 0.05},
    "E": {"scan": 0.95, "insert": 0.05},
}
# Not counted: they let the server's JIT compiler do its work.
WARM_UP = ("A", "C")


@dataclass
class Figures:
    per_second: float
    server_cpu_us: float
    p99_ms: float


def cpu_seconds(pid: int) -> float:
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def settings(workload: str, args: argparse.Namespace) -> dict[str, object]:
    common: dict[str, object] = {
        "workload": "site.ycsb.workloads.CoreWorkload",
        "recordcount": args.records,
        "threadcount": args.threads,
    }
    if workload == "load":
        return common | {"buffered": "true"}
    for kind in ("read", "update", "insert", "scan", "readmodifywrite"):
        common[f"{kind}proportion"] = MIXES[workload].get(kind, 0)
    return common | {
        "requestdistribution": "latest" if workload == "D" else "zipfian",
        "maxscanlength": 100,
        # YCSB spreads its reads over the rows that it expects to have inserted by the end.
        "operationcount": 100 * args.records if "insert" in MIXES[workload] else 10**9,
        "maxexecutiontime": args.seconds,
    }


def measure(workload: str, args: argparse.Namespace) -> Figures:
    phase = "-load" if workload == "load" else "-t"
    command = [*args.java, "site.ycsb.Client", "-db", "Binding", phase]
    for name, value in settings(workload, args).items():
        command += ["-p", f"{name}={value}"]
    before = cpu_seconds(args.pid)
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    spent = cpu_seconds(args.pid) - before

    def reported(label: str) -> list[float]:
        return [float(number) for number in re.findall(label + r", (\S+)", done.stdout)]

    if done.returncode or reported(r"Return=(?!OK)\w+") or not reported("Return=OK"):
        sys.exit(f"{workload}: operations failed\n{done.stdout[-2000:]}{done.stderr[-2000:]}")
    per_second = reported(r"Throughput\(ops/sec\)")[0]
    operations = per_second * reported(r"RunTime\(ms\)")[0] / 1000
    tails = reported(r"\[(?:READ|UPDATE|INSERT|SCAN)\], 99thPercentileLatency\(us\)")
    figures = Figures(per_second, spent / operations * 1e6, max(tails) / 1000)
    print(workload, figures, file=sys.stderr)
    return figures


def compare(ours: dict[str, Figures], theirs: dict[str, Figures]) -> None:
    print("| Workload | Server CPU, µs | HBase | Operations a second | HBase | p99, ms | HBase |")
    print("|---|---|---|---|---|---|---|")
    pairs = [(name, ours[name], theirs[name]) for name in ours]
    for name, a, b in pairs:
        print(
            f"| {name} | {a.server_cpu_us:.1f} | {b.server_cpu_us:.1f} | {a.per_second:,.0f}"
            f" | {b.per_second:,.0f} | {a.p99_ms:.1f} | {b.p99_ms:.1f} |"
        )
    cpu = statistics.geometric_mean(b.server_cpu_us / a.server_cpu_us for _, a, b in pairs)
    speed = statistics.geometric_mean(a.per_second / b.per_second for _, a, b in pairs)
    print(f"\nGeometric means: {cpu:.1f} times less server CPU, {speed:.2f} times the throughput")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--records", type=int, default=500_000)
    parser.add_argument("--seconds", type=int, default=30, help="for each workload")
    parser.add_argument("--threads", type=int, default=16)
    parser.add_argument("--pid", type=int, required=True, help="the server's process")
    parser.add_argument("--save", type=Path, help="where to keep the figures")
    parser.add_argument("--beside", type=Path, help="saved figures to compare with")
    parser.add_argument("java", nargs="+", help="the command that starts Java")
    args = parser.parse_args()

    figures = {"load": measure("load", args)}
    for workload in WARM_UP:
        measure(workload, args)
    figures |= {workload: measure(workload, args) for workload in MIXES}
    if args.save:
        args.save.write_text(json.dumps({name: asdict(it) for name, it in figures.items()}))
    if args.beside:
        saved = json.loads(args.beside.read_text())
        compare(figures, {name: Figures(**it) for name, it in saved.items()})


if __name__ == "__main__":
    main()
