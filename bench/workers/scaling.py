"""Workers that share memory, natively, at once and taking turns.

The follower's processes get idle priority once they have started, so that on a small machine the
leader has the cores that it would have beside a follower on another host. The follower catches up
after each short burst of load. Rounds are interleaved, and each figure is a median. "Turns" sets
diversity.builds = any, under which workers always take turns.
"""

import argparse
import json
import os
import random
import statistics
import string
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from testbed import clients, sandbox, servers
from testbed.bed import Bed, make_bed
from testbed.checks import PATIENCE, expect, skipping
from testbed.processes import Process, living
from testbed.run import Run

BURST = 64  # Requests for each worker.
WAYS: dict[str, list[str]] = {"native": [], "at once": [], "turns": ["--set=diversity.builds=any"]}


@dataclass
class Sample:
    rate: float
    leader_us: float = 0
    follower_us: float = 0


def idle(processes: list[Process]) -> None:
    for process in processes:
        os.sched_setscheduler(process.pid, os.SCHED_IDLE, os.sched_param(0))
    # With automatic grouping, a priority counts only among the processes of one session.
    own = Path("/proc/self/autogroup")
    for group in (Path(f"/proc/{process.pid}/autogroup") for process in processes[:1]):
        if own.exists() and group.read_text() != own.read_text():
            group.write_text("19")


def expect_way(run: Run, way: str) -> None:
    if way == "at once" and os.uname().machine == "x86_64":
        why = json.loads(run.read("stats"))["sharing"]["why_turns"]
        expect(why is None, f"the workers took turns, because {why}")


def counting(bed: Bed, way: str, workers: int, seconds: int) -> Sample:
    run = bed.start([bed.build / "bench/workers/bench-workers", str(workers), f"{seconds}000"],
                    *WAYS[way], protected=way != "native")
    if way != "native":
        run.until(lambda: len(bed.follower.variants()) > workers, "the follower's workers")
        idle(bed.follower.variants())
    run.finish(timeout=10 * seconds + PATIENCE)
    expect_way(run, way)
    return Sample(float(run.stdout()))


def spent(processes: list[Process]) -> float:
    return sum(process.cpu_seconds() for process in processes)


def await_rest(processes: list[Process]) -> None:
    before = -1.0
    while (now := spent(processes)) - before > 0.005:
        before = now
        time.sleep(0.2)


def prose(size: int) -> bytes:
    """Words that are as unevenly common as a language's, so that gzip shrinks them to a third."""
    draw = random.Random(size)
    words = ["".join(draw.choices(string.ascii_lowercase, k=draw.randint(2, 9)))
             for _ in range(1000)]
    weights = [1 / rank for rank in range(1, len(words) + 1)]
    return " ".join(draw.choices(words, weights, k=size)).encode()[:size]


def nginx(size: int, directives: str, load: Callable[[Bed, int, int], tuple[int, float]]
          ) -> Callable[[Bed, str, int, int], Sample]:
    def measure(bed: Bed, way: str, workers: int, seconds: int) -> Sample:
        bed.install(servers.PAGES / "page.html", prose(size))
        server = servers.nginx(bed, workers, f"access_log off; {directives}")
        # With a socket each, the workers share the connections out.
        configuration = Path(server.command[-1])
        configuration.write_text(configuration.read_text().replace(
            f":{servers.HTTP};", f":{servers.HTTP} reuseport;"))
        run = server.start(bed, *WAYS[way], protected=way != "native")
        run.until(lambda: sum(p.parent == run.pid for p in living()) >= workers, "the workers")
        load(bed, workers, 1)
        leader, follower = bed.leader.processes(), bed.follower.processes()
        await_rest(follower)
        idle(bed.follower.variants())
        before = spent(leader), spent(follower)
        requests, took = load(bed, workers, seconds)
        await_rest(follower)
        sample = Sample(requests / took, (spent(leader) - before[0]) / requests * 1e6,
                        (spent(follower) - before[1]) / requests * 1e6)
        run.stop()
        bed.expect_nothing_left()
        expect_way(run, way)
        return sample

    return measure


def steady_load(bed: Bed, workers: int, seconds: int) -> tuple[int, float]:
    output = bed.client.text(
        "wrk", "-t1", f"-c{max(16, 2 * workers)}", f"-d{seconds}s", f"--timeout={PATIENCE:.0f}s",
        "--header", "Accept-Encoding: gzip", "--script",
        sandbox.SOURCE / "tests/lib/testbed/summary.lua", clients.url(bed, "page.html"),
        timeout=seconds + PATIENCE)
    summary = json.loads(output.splitlines()[-1])
    errors = summary["refused"] + summary["dropped"]
    if not summary["requests"] and not errors and seconds < PATIENCE / 2:
        return steady_load(bed, workers, 2 * seconds)  # The machine is very busy.
    expect(summary["requests"] and not errors, f"wrk met errors, or got no reply:\n{output}")
    return summary["requests"], summary["seconds"]


def short_bursts(bed: Bed, workers: int, seconds: int) -> tuple[int, float]:
    """A worker can be 8 MiB ahead of its follower, which is about a hundred compressed pages."""
    requests, took = 0, 0.0
    while took < seconds:
        await_rest(bed.follower.processes())
        took += float(bed.client.text(sys.executable, Path(__file__).with_name("burst.py"),
                                      clients.url(bed, "page.html"), str(max(16, 2 * workers)),
                                      str(BURST * workers), timeout=PATIENCE))
        requests += BURST * workers
    return requests, took


LOADS = {"counting": counting,
         "gzip": nginx(64 << 10, "gzip on; gzip_comp_level 6;", short_bursts),
         "small": nginx(4 << 10, "", steady_load)}
ROWS = [f"{name}/{workers}" for name in LOADS for workers in (1, 2, 8, 32)]


def measure_row(bed: Bed, row: str, rounds: int, seconds: int) -> str:
    name, workers = row.split("/")
    samples = [{way: LOADS[name](bed, way, int(workers), seconds) for way in WAYS}
               for _ in range(rounds)]

    def median(figure: Callable[[dict[str, Sample]], float], digits: int) -> str:
        value = statistics.median(map(figure, samples))
        return f"{value:.{digits}f}" if value else "-"

    def each_way(ways: list[str], figure: Callable[[Sample], float]) -> str:
        return ", ".join(median(lambda sample: figure(sample[way]), 1) for way in ways)

    cells = [name, workers, median(lambda sample: sample["native"].rate, 0),
             median(lambda sample: sample["at once"].rate / sample["native"].rate, 2),
             median(lambda sample: sample["turns"].rate / sample["native"].rate, 2),
             each_way(list(WAYS), lambda sample: sample.leader_us),
             each_way(list(WAYS)[1:], lambda sample: sample.follower_us)]
    return f"| {' | '.join(cells)} |"


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench/workers/run", description=__doc__)
    parser.add_argument("rows", nargs="*", metavar="ROW", help=f"default: {' '.join(ROWS)}")
    parser.add_argument("--rounds", type=int, default=5, metavar="N", help="default: 5")
    parser.add_argument("--seconds", type=int, default=2, metavar="N",
                        help="of each burst; default: 2")
    parser.add_argument("--build", type=Path, metavar="DIR", help="measure this finished build",
                        default=sandbox.SOURCE / os.environ.get("DMVX_BUILD", "build"))
    arguments = parser.parse_args()
    if min(arguments.rounds, arguments.seconds) < 1 or set(arguments.rows) - set(ROWS):
        parser.error("--rounds and --seconds must be at least 1, and each ROW one of the default")
    build = arguments.build.resolve()
    with skipping():
        sandbox.enter(keep=[build])
        print("| Load | Workers | Native, requests/s | At once | Turns "
              "| Leader's host, µs a request: native, at once, turns "
              "| Follower's host: at once, turns |")
        print("|---|---|---|---|---|---|---|")
        with make_bed(build) as bed:
            for row in arguments.rows or ROWS:
                print(measure_row(bed, row, arguments.rounds, arguments.seconds), flush=True)
            print(f"\nA token would cost {bed.leader.text(build / 'bench/workers/bench-token')}"
                  .rstrip(), "ns each time that it is taken.")


if __name__ == "__main__":
    main()
