"""lighttpd and nginx under load, while a planted bug is triggered once a second.

wrk keeps 10 connections busy. Beside it, a probe makes one new connection after another. A pause is
the longest time without an answer to the probe, between one attack and the next.
"""

import argparse
import json
import os
import statistics
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

from testbed import clients, sandbox, servers
from testbed.bed import Bed, make_bed
from testbed.checks import PATIENCE, expect, expect_equal, need, skipping

PAGE, SIZE = "page.html", 4096
RECOVER = "--set=failure.on-divergence=recover", "--set=failure.recoveries=0"


@dataclass
class Probe:
    answered: list[float] = field(default_factory=list)
    failed: int = 0
    refused: int = 0
    done: bool = False

    def run(self, address: tuple[str, int], page: bytes) -> None:
        while not self.done:
            try:
                if clients.get(address, PAGE) == page:
                    self.answered.append(time.monotonic())
                else:
                    self.failed += 1
            except ConnectionRefusedError:
                self.refused += 1
            except ConnectionError:
                self.failed += 1
            time.sleep(0.002)

    def pause_ms(self, start: float, end: float) -> float:
        gaps = zip(self.answered, self.answered[1:])
        return 1000 * max(then - last for last, then in gaps if then > start and last < end)


def load(bed: Bed, seconds: int) -> dict[str, int]:
    output = bed.client.text(need("wrk"), "-t1", "-c10", f"-d{seconds}s", "--timeout=60s",
                             "--script", sandbox.SOURCE / "tests/lib/testbed/summary.lua",
                             clients.url(bed, PAGE), timeout=seconds + PATIENCE)
    return dict(json.loads(output.splitlines()[-1]))


def measure(bed: Bed, server: servers.Server, seconds: int) -> str:
    page, address = servers.publish(bed, PAGE, SIZE), (bed.leader.address, server.port)
    run = bed.start(server.command, "--policy", server.policy, *RECOVER,
                    prefix=["env", f"LD_PRELOAD={bed.build}/bench/recovery/libbench-planted.so"])
    run.until(lambda: bed.leader.listens(server.port), "the server")
    probe, attacks = Probe(), []
    with ThreadPoolExecutor(2) as pool:
        try:
            probing = pool.submit(probe.run, address, page)
            loading = pool.submit(load, bed, seconds + 1)
            due = time.monotonic() + 0.5
            for count in range(1, seconds + 1):
                time.sleep(max(0, due - time.monotonic()))
                due += 1
                attacks.append(time.monotonic())
                clients.get(address, "bug")
                run.until(lambda: run.read("log").count('"recovered"') >= count, "the recovery")
            due = max(due, time.monotonic())  # A busy machine falls behind.
            summary = loading.result()
            run.until(lambda: probe.answered and probe.answered[-1] > due, "a last answer")
        finally:
            probe.done = True
        probing.result()
    run.process.terminate()
    run.wait()
    run.expect_alarms(*["divergence"] * seconds)
    expect_equal(probe.refused + summary["refused"], 0, "refused connections and bad replies")
    expect(summary["requests"], "wrk got no reply")
    pauses = [probe.pause_ms(start, end) for start, end in zip(attacks, [*attacks[1:], due])]
    failed = summary["dropped"] + probe.failed
    total = summary["requests"] + len(probe.answered) + failed
    return (f"| {server.policy} | {seconds} | {statistics.median(pauses):.0f} | {max(pauses):.0f} "
            f"| 0 | {failed} of {total}, {100 * failed / total:.3f}% |")


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench/recovery/run", description=__doc__)
    parser.add_argument("--seconds", type=int, default=60, metavar="N",
                        help="for each server; default: 60")
    parser.add_argument("--build", type=Path, metavar="DIR", help="measure this finished build",
                        default=sandbox.SOURCE / os.environ.get("DMVX_BUILD", "build"))
    arguments = parser.parse_args()
    if arguments.seconds < 1:
        parser.error("--seconds must be at least 1")
    build = arguments.build.resolve()
    with skipping():
        sandbox.enter(keep=[build])
        print("| Server | Attacks | Median pause, ms | Longest, ms | Refused "
              "| Innocent requests that failed |")
        print("|---|---|---|---|---|---|")
        with make_bed(build) as bed:
            for server in servers.lighttpd(bed), servers.nginx(bed):
                print(measure(bed, server, arguments.seconds), flush=True)


if __name__ == "__main__":
    main()
