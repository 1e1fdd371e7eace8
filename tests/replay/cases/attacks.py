"""Each alarm of docs/attacks.md comes again in a replay, in either variant's layout."""

from testbed.checks import expect
from testbed.run import DIVERGED

from .common import RECORDING, expect_same_alarm

# Found through the path that common.py adds.
from attacks import ATTACKS
from check import OPTIONS, documented, serving

SAMPLE = (("stack-overflow", "default"), ("function-pointer-send", "relaxed"),
          ("over-read-heap", "paranoid"), ("format-string", "same-data"),
          ("over-read-block", "typed"))


def check(bed, name, column, replays):
    attack = ATTACKS[name]
    with serving(bed.build, attack.bug, [*OPTIONS[column], "--record", RECORDING]) as server:
        server.ask(attack.trigger(server.leader))
        server.run.finish(DIVERGED, ["divergence"])
        for _ in range(replays):
            expect_same_alarm(bed, server.run)
        expect_same_alarm(bed, server.run, "--variant", "0")


def test_a_sample(bed):
    for name, column in SAMPLE:
        check(bed, name, column, 1)


def soak_every_alarm_ten_times(bed):
    cells = [(name, column) for name in ATTACKS for column in OPTIONS
             if documented(name, column) != "missed"]
    expect(cells, "the table has no alarm")
    for name, column in cells:
        check(bed, name, column, 10)
        print(f"{name} under {column}: the same alarm ten times, and in the leader's layout",
              flush=True)
