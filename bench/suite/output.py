"""Writes the results as JSON, as Markdown tables and as plots."""

import json
import os
import platform
import re
from dataclasses import asdict
from pathlib import Path
from typing import Callable

from .measure import Settings
from .plot import bar_chart
from .results import Result, Spread, figure, summarise

Column = Callable[[Result], object]


def both(key: str) -> Column:
    def cell(result: Result) -> str:
        sides = summarise(result.native), summarise(result.protected)
        return " / ".join(figure(side[key].median) for side in sides if key in side)

    return cell


def time_ratio(result: Result) -> str:
    rate = result.ratio("rate")
    return f"{figure(1 / rate.median)}x" if rate else ""


SPEED: dict[str, Column] = {
    "Native, /s": lambda result: summarise(result.native).get("rate"),
    "Protected, /s": lambda result: summarise(result.protected).get("rate"),
    "Ratio": lambda result: result.ratio("rate"),
    "Time": time_ratio,
    "p50, us": both("p50_us"),
    "p99, us": both("p99_us"),
}
COST: dict[str, Column] = {
    "Leader CPU, us": both("leader_cpu_us"),
    "Ratio": lambda result: result.ratio("leader_cpu_us"),
    "Follower CPU, us": both("follower_cpu_us"),
    "Client CPU, us": both("client_cpu_us"),
    "Link bytes": both("link_bytes"),
    "Recorded bytes": both("recording_bytes"),
    "Round trips": both("round_trips"),
    "Transport, arbiter": lambda result: result.used,
}


def markdown(results: list[Result], columns: dict[str, Column]) -> str:
    rows = [["Scenario", *columns]]
    rows += [[result.name, *(str(column(result) or "") for column in columns.values())]
             for result in results]
    widths = [max(map(len, cells)) for cells in zip(*rows)]
    rows.insert(1, ["-" * width for width in widths])
    return "".join(f"| {' | '.join(map(str.ljust, row, widths))} |\n" for row in rows)


def table(results: list[Result]) -> str:
    good = [result for result in results if not result.failure]
    failures = "".join(f"\nFailed: {result.name}: {result.failure.splitlines()[0]}\n"
                       for result in results if result.failure)
    return ("Medians, with the range in brackets. A pair of figures is native / protected.\n\n"
            f"{markdown(good, SPEED)}\nCosts are per operation.\n\n{markdown(good, COST)}"
            f"{failures}")


def conditions(settings: Settings) -> dict[str, object]:
    model = re.search(r"^model name\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    return {"cpu": model[1] if model else platform.machine(),
            "cores": len(os.sched_getaffinity(0)),
            "kernel": platform.release(),
            "follower": settings.real_follower or "a namespace on the same machine",
            "transport": settings.transport,
            "arbiter": settings.arbiter,
            "rounds": settings.rounds,
            "seconds": settings.seconds,
            "overrides": " ".join(settings.overrides) or "none"}


def as_json(result: Result) -> dict[str, object]:
    ratio = result.ratio("rate")
    sides = {"native": result.native, "protected": result.protected}
    return {**asdict(result), "ratio": ratio._asdict() if ratio else None,
            "summary": {side: {key: value._asdict() for key, value in summarise(samples).items()}
                        for side, samples in sides.items()}}


def write_plots(folder: Path, results: list[Result]) -> None:
    groups: dict[str, dict[str, Spread]] = {}
    for result in results:
        group, _, label = result.name.rpartition("/")
        if ratio := result.ratio("rate"):
            groups.setdefault(group or "programs", {})[label] = ratio
    for group, bars in groups.items():
        (folder / f"{group.replace('/', '-')}.svg").write_text(
            bar_chart(f"{group}: rate relative to native", bars))


def write_all(folder: Path, results: list[Result], settings: Settings) -> None:
    facts = conditions(settings)
    (folder / "results.json").write_text(
        json.dumps({**facts, "scenarios": list(map(as_json, results))}, indent=1) + "\n")
    (folder / "results.md").write_text(
        "".join(f"- {name}: {fact}\n" for name, fact in facts.items()) + "\n" + table(results))
    write_plots(folder, results)
