"""A replay can use a sanitizer's build, whether or not the run had one."""

from testbed.run import DIVERGED

from .common import RECORDING, expect_same_alarm, replay

# Found through the path that common.py adds.
from attacks import ATTACKS
from check import documented, sanitized_server, serving


def test_finds_what_the_run_missed(bed):
    attack = ATTACKS["over-read-text"]
    with sanitized_server() as program:
        for trigger in False, True:
            with serving(bed.build, attack.bug, ["--record", RECORDING]) as server:
                server.ask(attack.trigger(server.leader) if trigger else attack.plain)
                server.run.finish()
                again = replay(bed, "--follower-exec", program)
            RECORDING.unlink()
            if trigger:
                again.gave(DIVERGED, "out of bounds", "the faulty line is ", "bugs.c:")
            else:
                again.gave(0)


def check(bed, program, name, replays):
    attack = ATTACKS[name]
    options = ["--follower-exec", program, "--record", RECORDING]
    with serving(bed.build, attack.bug, options) as server:
        server.ask(attack.trigger(server.leader))
        server.run.finish(DIVERGED, ["divergence"])
        for _ in range(replays):
            expect_same_alarm(bed, server.run)


def test_repeats_a_finding(bed):
    with sanitized_server() as program:
        check(bed, program, "use-after-free-flag", 1)


def soak_every_alarm_ten_times(bed):
    with sanitized_server() as program:
        for name in ATTACKS:
            if documented(name, "sanitizer") != "missed":
                check(bed, program, name, 10)
