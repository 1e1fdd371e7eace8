"""Makes a scenario's hosts and runs its pairs."""

import resource
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from testbed.bed import Bed, make_bed
from testbed.checks import Failure, expect_equal, until
from testbed.follower import KEY, PORT
from testbed.processes import child_of
from testbed.run import Run
from testbed.sandbox import WORK

from .progress import Progress
from .results import Result
from .scenarios import Scenario
from .trial import Trial

RELAY_PORT = PORT + 1
RECORDING = WORK / "recording"


@dataclass(frozen=True)
class Settings:
    build: Path
    rounds: int
    seconds: int
    overrides: list[str]
    real_follower: str | None
    transport: str
    arbiter: str


def delay_link(bed: Bed, delay_ms: int) -> int:
    """Sends the link through a relay on the follower's host, and returns the relay's pid."""
    host = bed.follower
    entry = subprocess.Popen(host.command(sys.executable, Path(__file__).with_name("relay.py"),
                                          host.address, str(RELAY_PORT), str(PORT), str(delay_ms)))
    until(lambda: host.listens(RELAY_PORT), "the relay")
    bed.link_options = ["--key", KEY, "--follower", f"{host.address}:{RELAY_PORT}"]
    return until(lambda: child_of(entry.pid), "the relay").pid


def note_means(result: Result, run: Run) -> None:
    """Left to itself, each run chooses afresh, and a median over two choices would mislead."""
    start = run.events("start")[0]
    used = f"{start['transport']}, {start['arbiter']}"
    result.used = result.used or used
    expect_equal(used, result.used, "the transport and arbiter, after the first round's")


def record_options(recording: Path | None) -> list[str]:
    return ["--record", str(recording)] if recording else []


def run_pairs(bed: Bed, scenario: Scenario, settings: Settings, progress: Progress) -> Result:
    if scenario.gigabit:
        bed.shape_client_link("1gbit")
    if settings.real_follower and scenario.followers:
        bed.link_options = ["--key", KEY, "--follower", settings.real_follower]
    relays = [] if scenario.delay_ms is None else [delay_link(bed, scenario.delay_ms)]
    options = [word for setting in (*scenario.settings, *settings.overrides)
               for word in ("--set", setting)]
    options += ["--arbiter", settings.arbiter]
    if scenario.followers:
        options += ["--transport", settings.transport]

    result = Result(scenario.name)
    for number in range(settings.rounds):
        # Taking turns to go first cancels a steady drift.
        for protected in (True, False) if number % 2 else (False, True):
            progress.begin(f"{scenario.name}, round {number + 1}, "
                           + ("protected" if protected else "native"))
            recording = RECORDING if scenario.recorded and protected else None
            sample = scenario.workload(Trial(bed, settings.seconds, protected or scenario.recorded,
                                             [*options, *record_options(recording)], relays,
                                             recording))
            (result.protected if protected else result.native).append(sample)
            if protected:
                note_means(result, bed.runs[-1])
            bed.expect_nothing_left(but=relays)
    return result


def measure(scenario: Scenario, settings: Settings, progress: Progress) -> Result:
    # The client needs a descriptor for each of its connections.
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(most, 4096), most))

    end = progress.begun + 2 * settings.rounds
    real = settings.real_follower is not None
    try:
        with make_bed(settings.build, 0 if real else scenario.followers, scenario.pinned,
                      own_network=not real) as bed:
            result = run_pairs(bed, scenario, settings, progress)
    except (Failure, subprocess.TimeoutExpired) as failure:
        result = Result(scenario.name, failure=str(failure))
    progress.reach(end, result.headline())
    return result
