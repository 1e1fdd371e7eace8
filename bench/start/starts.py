"""What starting, forking, executing and mapping cost, with a local follower.

Each row is the median of interleaved rounds. The last two compare dmvx with itself: they stay near
1 if the cost of a mapping grows neither with its file nor with the open descriptors.
"""

import argparse
import mmap
import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Callable

REPEATS = 50
DESCRIPTORS = 2000
LARGE = 60 << 20


def fork_and_wait(*command: str) -> None:
    if not (child := os.fork()):
        if command:
            os.execv(command[0], command)
        os._exit(0)
    os.waitpid(child, 0)


def map_page(path: str) -> None:
    with open(path, "r+b") as file, mmap.mmap(file.fileno(), mmap.PAGESIZE) as page:
        page[0] ^= 1


def seconds_for(work: Callable[[], object], repeats: int = REPEATS) -> float:
    start = time.monotonic()
    for _ in range(repeats):
        work()
    return (time.monotonic() - start) / repeats


def work_inside() -> None:
    """Runs natively and under dmvx-run."""
    figures = [seconds_for(fork_and_wait), seconds_for(lambda: fork_and_wait("/bin/true")),
               seconds_for(lambda: map_page("small")), seconds_for(lambda: map_page("large"))]
    resource.setrlimit(resource.RLIMIT_NOFILE, (2 * DESCRIPTORS, 2 * DESCRIPTORS))
    for _ in range(DESCRIPTORS):
        os.open("/dev/null", os.O_RDONLY)
    print(*figures, seconds_for(lambda: map_page("small")))


def measure(prefix: list[str | Path], folder: str) -> list[float]:
    start = seconds_for(lambda: subprocess.run([*prefix, "/bin/true"], check=True), 5)
    figures = subprocess.check_output([*prefix, sys.executable, "-I", Path(__file__).resolve(),
                                       "--inside"], cwd=folder)
    return [start, *map(float, figures.split())]


def print_row(name: str, pairs: list[tuple[float, float]]) -> None:
    base, cost = (1000 * statistics.median(side) for side in zip(*pairs))
    ratio = statistics.median(second / first for first, second in pairs)
    print(f"| {name} | {base:.2f} | {cost:.2f} | {ratio:.1f} |")


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench/start/run", description=__doc__)
    parser.add_argument("--build", type=Path, default=Path(os.environ.get("DMVX_BUILD", "build")),
                        metavar="DIR", help="measure this finished build")
    parser.add_argument("--rounds", type=int, default=5, metavar="N", help="default: 5")
    arguments = parser.parse_args()
    if arguments.rounds < 1:
        parser.error("--rounds must be at least 1")
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "small").write_bytes(os.urandom(mmap.PAGESIZE))
        Path(folder, "large").write_bytes(os.urandom(LARGE))
        dmvx = [arguments.build.resolve() / "bin/dmvx-run", "--log", f"{folder}/log", "--"]
        rounds = [(measure([], folder), measure(dmvx, folder)) for _ in range(arguments.rounds)]
    print("| Work | Baseline, ms | Measured, ms | Ratio |\n|---|---|---|---|")
    for i, name in enumerate(("A run of `true`", "Fork and wait", "Fork, exec and wait")):
        print_row(f"{name}, against native", [(native[i], ours[i]) for native, ours in rounds])
    print_row("Mapping a page of a 60 MiB file, against a small file",
              [(ours[3], ours[4]) for _, ours in rounds])
    print_row("Mapping with 2,000 descriptors open, against few",
              [(ours[3], ours[5]) for _, ours in rounds])


if __name__ == "__main__":
    if sys.argv[1:] == ["--inside"]:
        work_inside()
    else:
        main()
