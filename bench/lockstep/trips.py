"""What one lockstep call costs, with a core for each host.

Its time is given in bare TCP round trips over the same link, from runs that take turns. Counting
system calls needs perf and the right to use tracepoints; without them those columns are empty.
"""

import argparse
import contextlib
import re
import shutil
import subprocess
from pathlib import Path
from statistics import median
from typing import Iterator, Sequence

from testbed import sandbox
from testbed.bed import Bed, make_bed
from testbed.checks import PATIENCE, skipping, until
from testbed.processes import Process
from testbed.run import Run

ECHO_PORT = 7500
WARM_UP = 20
PROFILE_LINES = 40
POLLS = ("-e", "syscalls:sys_enter_epoll_*wait", "--filter", "timeout == 0")

# Only the leader makes the first, and every variant the second. The third is no lockstep call: it
# is a write that waits for the followers' confirmation.
STEPS = {"mkdirat": "calls.lockstep=mkdirat", "rt_sigaction": "calls.lockstep=rt_sigaction",
         "held": "monitor.output=held"}


def repeat(run: Run, count: int) -> float:
    """Microseconds for each step."""
    done = run.stdout().count("\n")
    run.tell(f"{count}\n")
    run.until(lambda: run.stdout().count("\n") > done, "the steps")
    return float(run.stdout().split()[-1]) * 1e6 / count


def switches(process: Process) -> int:
    return sum(int(count) for status in Path(f"/proc/{process.pid}/task").glob("*/status")
               for count in re.findall(r"ctxt_switches:\s*(\d+)", status.read_text()))


@contextlib.contextmanager
def perf(processes: Sequence[Process], *command: str | Path) -> Iterator[None]:
    """Runs perf on the processes meanwhile. If it cannot start, it leaves no output."""
    if not shutil.which("perf"):
        yield
        return
    pids = ",".join(str(process.pid) for process in processes)
    with subprocess.Popen(["perf", *command, "--pid", pids, "--", "sh", "-c", "echo; exec cat"],
                          stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                          stderr=subprocess.DEVNULL) as watcher:
        assert watcher.stdout
        watcher.stdout.readline()
        yield


def system_calls(run: Run, process: Process, count: int) -> tuple[float | None, float | None]:
    """Those that work, and those that only poll. Counting slows them, so it has its own run."""
    output = run.folder / f"calls-{process.pid}"
    with perf([process], "stat", "-x,", "-o", output, "-e", "raw_syscalls:sys_enter", *POLLS):
        repeat(run, count)
    found = [int(text) / count for text in re.findall(r"(?m)^(\d+),", run.read(output.name))]
    return (found[0] - sum(found[1:]), sum(found[1:])) if found else (None, None)


def parts_of(bed: Bed) -> dict[str, Process]:
    return {f"{side}'s {'variant' if process.tracer else process.name.removeprefix('dmvx-')}":
            process for side, host in (("Leader", bed.leader), ("Follower", bed.follower))
            for process in host.processes() if process.tracer or process.name.startswith("dmvx-")}


def row(name: str, *figures: float | None) -> str:
    return f"| {name} | " + " | ".join("" if x is None else f"{x:.1f}" for x in figures) + " |"


def costs(run: Run, parts: dict[str, Process], count: int) -> Iterator[str]:
    before = {name: (part.cpu_seconds(), switches(part)) for name, part in parts.items()}
    repeat(run, count)
    spent = {name: ((part.cpu_seconds() - before[name][0]) * 1e6 / count,
                    (switches(part) - before[name][1]) / count) for name, part in parts.items()}
    table = {name: (*spent[name], *system_calls(run, part, min(count, 500)))
             for name, part in parts.items()}
    yield "| Part | Processor time, µs | Context switches | System calls | Polls |"
    yield "|---|---|---|---|---|"
    yield from (row(name, *figures) for name, figures in table.items())
    yield row("All", *(sum(filter(None, column)) or None for column in zip(*table.values())))


def profile(run: Run, parts: dict[str, Process], count: int) -> Iterator[str]:
    data = run.folder / "profile"
    with perf(list(parts.values()), "record", "-e", "cpu-clock", "-F", "10000", "-o", data):
        repeat(run, count)
    report = subprocess.run(["perf", "report", "-i", data, "--stdio", "-q", "--sort", "symbol"],
                            capture_output=True, text=True, check=True, timeout=PATIENCE)
    yield from (line.rstrip(" -") for line in report.stdout.splitlines()[:PROFILE_LINES])


def measure(bed: Bed, bare: Run, step: str, options: argparse.Namespace) -> Iterator[str]:
    run = bed.start([bed.build / "bench/lockstep/bench-repeat", step], "--set", STEPS[step])
    repeat(run, WARM_UP)
    pairs = [(repeat(run, options.calls), repeat(bare, options.calls))
             for _ in range(options.rounds)]
    ratios = [protected / trip for protected, trip in pairs]
    protected, trip = map(median, zip(*pairs))
    yield (f"{step}: {median(ratios):.2f} round trips ({min(ratios):.2f} to {max(ratios):.2f}); "
           f"{protected:.0f} µs against {trip:.0f} µs\n")
    yield from costs(run, parts_of(bed), options.calls)
    if options.profile:
        yield from profile(run, parts_of(bed), options.calls * options.rounds)
    run.end_input()
    run.finish()
    until(lambda: not parts_of(bed), "the run to end")


def stops(bed: Bed, options: argparse.Namespace) -> str:
    program = bed.build / "bench/lockstep/bench-stops"
    rounds = [map(float, bed.leader.text(program, str(options.calls)).split())
              for _ in range(options.rounds)]
    traced, notified = map(median, zip(*rounds))
    return f"A bare stop on one core: {traced:.1f} µs by ptrace, {notified:.1f} µs by notification"


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench/lockstep/run", description=__doc__)
    parser.add_argument("--build", type=Path, default=sandbox.SOURCE / "build")
    parser.add_argument("--rounds", type=int, default=15, help="to take medians of")
    parser.add_argument("--calls", type=int, default=2000, help="in each round")
    parser.add_argument("--only", choices=STEPS, action="append")
    parser.add_argument("--profile", action="store_true", help="list the costliest functions")
    parser.add_argument("--unpinned", action="store_true", help="let the hosts share every core")
    options = parser.parse_args()
    build = options.build.resolve()
    program = build / "bench/lockstep/bench-repeat"
    with skipping():
        sandbox.enter(keep=[build])
        with make_bed(build, pinned=not options.unpinned) as bed:
            echo = subprocess.Popen(bed.follower.command(program, "echo", bed.follower.address))
            until(lambda: bed.follower.listens(ECHO_PORT), "the echo")
            bare = bed.start([program, "trip", bed.follower.address], protected=False)
            for step in options.only or STEPS:
                print(*measure(bed, bare, step, options), "", sep="\n", flush=True)
            print(stops(bed, options))
            bare.end_input()
            echo.wait(PATIENCE)


if __name__ == "__main__":
    main()
