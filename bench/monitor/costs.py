"""What the monitor itself costs: its fetch cache, memory, typed heap and counts, and each task.

Times are processor time, which a busy machine disturbs less than it does the clock. Only the time
from a leak to the leader's stop is by the clock.
"""

import argparse
import re
from pathlib import Path
from statistics import median
from typing import Iterator, NamedTuple

from testbed import sandbox
from testbed.bed import Bed, make_bed
from testbed.checks import call, skipping
from testbed.clients import h2load
from testbed.host import Host
from testbed.processes import Process
from testbed.run import DIVERGED
from testbed.servers import lighttpd, publish

PARTS = "dmvx-monitor", "dmvx-connector"
PAGE_SIZE = 4096


class Size(NamedTuple):
    rounds: int
    calls: int
    tasks: int
    requests: int
    leaks: int


FULL = Size(rounds=5, calls=5000, tasks=100, requests=20000, leaks=30)
SMOKE = Size(rounds=1, calls=100, tasks=2, requests=100, leaks=1)


def parts_on(*hosts: Host) -> list[Process]:
    return [process for host in hosts for process in host.processes() if process.name in PARTS]


def crowd(bed: Bed, kind: str, tasks: int, name: str, calls: int) -> tuple[float, float]:
    """Microseconds of both hosts' monitors and connectors: for a task's life, and for a call."""
    program = bed.build / "bench/monitor/bench-crowd"
    run = bed.start([program, kind, str(tasks), name, str(calls)], "--set", "failure.timeout=1m",
                    "--set", f"calls.lockstep={'mkdirat' if name == 'path' else name}")
    samples: list[float] = []
    parts: list[Process] = []
    for step in range(4):
        run.until(lambda: len(run.stdout()) > step, "the next step")
        parts = parts or parts_on(bed.leader, bed.follower)
        samples.append(sum(part.cpu_seconds() for part in parts) * 1e6)
        run.tell("\n")
    run.finish()
    bed.expect_nothing_left()
    before, started, called, ended = samples
    return (started - before + ended - called) / max(tasks, 1), (called - started) / calls


def fetch(bed: Bed, size: Size) -> Iterator[str]:
    yield "| Call | Lockstep call, us | Reading it, us | With no cache or staging, us | Share |"
    yield "|---|---|---|---|---|"
    for name in "path", "write", "writev":
        rounds = [(crowd(bed, "threads", 0, name, size.calls)[1],
                   *(int(ns) / 1000 for ns in call(bed.build / "bench/monitor/bench-fetch", name,
                                                   str(size.calls)).split()))
                  for _ in range(size.rounds)]
        whole, guarded, bare = (float(median(column)) for column in zip(*rounds))
        # The follower reads through a cache too, so count the difference twice.
        share = 2 * (guarded - bare) / whole
        yield f"| {name} | {whole:.1f} | {guarded:.2f} | {bare:.2f} | {share:.1%} |"


def scaling(bed: Bed, size: Size) -> Iterator[str]:
    few, many = size.tasks, 10 * size.tasks
    yield f"| Cost, us | Among {few} | Among {many} | Ratio |"
    yield "|---|---|---|---|"
    for kind in "processes", "threads":
        rounds = [[crowd(bed, kind, count, "path", size.calls) for count in (few, many)]
                  for _ in range(size.rounds)]
        for index, what in enumerate(("start and end one", "a lockstep call")):
            small, large = (median(pair[side][index] for pair in rounds) for side in (0, 1))
            yield f"| {kind}: {what} | {small:.0f} | {large:.0f} | {large / small:.2f} |"


def mebibytes(pid: int, field: str, only: str = "") -> float:
    """One field of smaps, summed over the mappings whose first line holds that text."""
    mappings = re.split(r"\n(?=[0-9a-f]+-)", Path(f"/proc/{pid}/smaps").read_text())
    return sum(int(kib) for mapping in mappings if only in mapping.partition("\n")[0]
               for kib in re.findall(rf"^{field}: +(\d+)", mapping, re.MULTILINE)) / 1024


def request(bed: Bed, count: int) -> float:
    """Asks lighttpd for the page that often, and returns the requests per second."""
    report = h2load(bed, "page", PAGE_SIZE, count, connections=10, timeout=3600)
    return float(re.findall(r"([\d.]+) req/s", report)[0])


def memory(bed: Bed, size: Size) -> Iterator[str]:
    """A buffer's page may be mapped five times. Its proportional shares add up to one page."""
    yield "| Requests | Buffers, MiB | Own, MiB | Libraries, MiB | In all, MiB |"
    yield "|---|---|---|---|---|"
    publish(bed, "page", PAGE_SIZE)
    run = lighttpd(bed).start(bed)
    done = 0
    for total in size.requests, 10 * size.requests:
        request(bed, total - done)
        done = total
        pids = [part.pid for part in parts_on(bed.leader)]
        buffers = sum(mebibytes(pid, "Pss", "/memfd:dmvx") for pid in (*pids, run.pid))
        own = sum(mebibytes(pid, "Anonymous") for pid in pids)
        # In full and for each process, though others share them.
        libraries = sum(mebibytes(pid, "Rss") - mebibytes(pid, "Rss", "/memfd:dmvx")
                        for pid in pids) - own
        yield (f"| {total} | {buffers:.1f} | {own:.1f} | {libraries:.1f} "
               f"| {buffers + own + libraries:.1f} |")
    run.stop()


def serve(bed: Bed, kind: str, requests: int) -> tuple[float, float, float]:
    """Requests per second, and the microseconds that each takes in leader and follower."""
    run = lighttpd(bed).start(bed, "--set", f"diversity.heap={kind}")
    request(bed, requests // 10)
    variants = bed.leader.variants()[0], bed.follower.variants()[0]
    before = [variant.cpu_seconds() for variant in variants]
    rate = request(bed, requests)
    leader, follower = ((variant.cpu_seconds() - start) * 1e6 / requests
                        for variant, start in zip(variants, before))
    run.stop()
    bed.expect_nothing_left()
    return rate, leader, follower


def heap(bed: Bed, size: Size) -> Iterator[str]:
    """The difference is small, so it takes many short pairs of runs, in alternating order."""
    yield "| lighttpd | System heap | Typed heap | Ratio: median of pairs | Lowest | Highest |"
    yield "|---|---|---|---|---|---|"
    publish(bed, "page", PAGE_SIZE)
    kinds = "system", "typed"
    pairs = [{kind: serve(bed, kind, 2 * size.requests) for kind in kinds[::order]}
             for _ in range(size.rounds) for order in (1, -1)]
    for index, what in enumerate(("Requests a second", "Leader, us a request",
                                  "Follower, us a request")):
        system, typed = (median(pair[kind][index] for pair in pairs) for kind in kinds)
        ratios = [pair["typed"][index] / pair["system"][index] for pair in pairs]
        yield (f"| {what} | {system:.1f} | {typed:.1f} | {median(ratios):.3f} "
               f"| {min(ratios):.3f} | {max(ratios):.3f} |")


def counts(bed: Bed, size: Size) -> Iterator[str]:
    yield "| Threads on one count | Plain atomic, ns | Hardened, ns | Ratio |"
    yield "|---|---|---|---|"
    for threads in 1, 2:
        rounds = [[float(ns) for ns in call(bed.build / "bench/monitor/bench-counts", str(threads),
                                            str(2000 * size.calls)).split()]
                  for _ in range(size.rounds)]
        plain, hardened = (median(column) for column in zip(*rounds))
        yield f"| {threads} | {plain:.1f} | {hardened:.1f} | {hardened / plain:.2f} |"


def overrun(bed: Bed) -> float:
    """Milliseconds from a leak to the last call that the leader gets to make."""
    run = bed.start([bed.build / "bench/monitor/bench-leak"])
    run.finish(DIVERGED, ["divergence"])
    bed.expect_nothing_left()
    lines = [line.split() for line in run.stdout().splitlines()]
    leaked_at = next(float(time) for time, address in lines if address != "(nil)")
    return (float(lines[-1][0]) - leaked_at) * 1000


def stop(bed: Bed, size: Size) -> Iterator[str]:
    times = [overrun(bed) for _ in range(size.leaks)]
    has_symbols = any(Path("/usr/lib/debug/.build-id").glob("*/*.debug"))
    yield "| Leaks | Debug files | To the leader's stop, median ms | Worst, ms |"
    yield "|---|---|---|---|"
    yield (f"| {size.leaks} | {'yes' if has_symbols else 'no'} | {median(times):.1f} "
           f"| {max(times):.1f} |")


def main() -> None:
    tables = {table.__name__: table for table in (fetch, memory, scaling, heap, counts, stop)}
    parser = argparse.ArgumentParser(prog="bench/monitor/run", description=__doc__)
    parser.add_argument("--build", type=Path, default=sandbox.SOURCE / "build")
    parser.add_argument("--rounds", type=int, help=f"to take medians of; default: {FULL.rounds}")
    parser.add_argument("--smoke", action="store_true", help="only see that it works")
    parser.add_argument("--only", choices=tables, action="append")
    options = parser.parse_args()
    size = SMOKE if options.smoke else FULL
    size = size._replace(rounds=max(options.rounds or size.rounds, 1))
    build = options.build.resolve()
    with skipping():
        sandbox.enter(keep=[build])
        with make_bed(build) as bed:
            for name in options.only or tables:
                print(*tables[name](bed, size), "", sep="\n", flush=True)


if __name__ == "__main__":
    main()
