"""Restarts that no divergence causes: on request, and to bring a follower back."""

import signal

from testbed.checks import expect, expect_equal, expect_in, until
from testbed.processes import kill
from testbed.run import CANNOT_START, DIVERGED
from testbed.sandbox import WORK

from .common import PORT, RECOVER, TCP, ask, dmvx, finish, never_refused, start, state, unix

FILE = WORK / "fragile.sock"
ON_LOSS = "--set", "failure.on-follower-loss=recover"


def test_on_request(bed):
    run = start(bed, f"unix={FILE}", f"tcp={PORT}")
    first = ask()["server"]
    dmvx(bed, "detach", "fragile")
    with never_refused(TCP, unix(FILE)):
        dmvx(bed, "restart", "fragile")
        expect(ask()["server"] != first, "the same process answers")
    now = state(bed)
    expect_equal((now["state"], now["generation"]), ("protected", 2), "the state")
    expect(now["unprotected_ms"], "the time spent detached is forgotten")
    finish(bed, run, 0)
    expect(not FILE.exists(), "the program could not remove its socket at the end")


def test_needs_recover(bed):
    run = start(bed, options=[])
    for command in "restart", "unban":
        expect_in("= recover", dmvx(bed, command, "fragile", status=1), "the refusal")
    finish(bed, run, 0)


def test_not_without_followers(bed):
    run = start(bed)
    first = ask()["server"]
    bed.follower.stop_daemon()
    expect_in("does not answer", dmvx(bed, "restart", "fragile", status=1), "the refusal")
    expect_equal(ask()["server"], first, "the server")
    finish(bed, run, 0)


def test_stop_signal_and_timeout(bed):
    run = start(bed, options=[*RECOVER, "--set=failure.stop-timeout=200ms"])
    ask("deaf")
    dmvx(bed, "restart", "fragile")
    expect_in("failure.stop-timeout", run.notices(), "the notices")
    finish(bed, run, 0)
    run = start(bed, options=[*RECOVER, "--set=failure.stop-signal=USR1"])
    ask("deaf")
    dmvx(bed, "restart", "fragile")
    expect("stop-timeout" not in run.notices(), "another signal was sent")
    finish(bed, run, 0)


def reboot(bed, run):
    """Takes the follower down, and leaves it so."""
    bed.follower.stop_daemon()
    kill(bed.follower.named("fragile").tracer)
    run.until(lambda: run.events("follower-lost"), "the loss")


def test_rebooted_follower(bed):
    run = start(bed, options=ON_LOSS)
    with never_refused():
        reboot(bed, run)
        expect_equal(state(bed)["state"], "unprotected", "the state")
        bed.follower.start_daemon()
        run.until(lambda: run.events("recovered"), "the restart")
    expect_equal(state(bed)["state"], "protected", "the state")
    ask("hijack")
    run.finish(DIVERGED, ["follower-lost", "divergence"])
    bed.expect_nothing_left()


def test_follower_that_refuses(bed):
    run = start(bed, options=ON_LOSS)
    with never_refused():
        reboot(bed, run)
        bed.follower.start_daemon(allow=["/usr"])
        run.until(lambda: run.events("recovered"), "the restart")
        expect(ask(), "no answer")
    expect_equal(state(bed)["state"], "unprotected", "the state")
    run.signal(signal.SIGTERM)
    run.finish(0, ["follower-lost"])
    bed.expect_nothing_left()


def test_start_with_one_down(bed):
    second = bed.add_follower()
    second.stop_daemon()
    bed.start(["true"], *RECOVER).finish(CANNOT_START)
    run = start(bed, options=ON_LOSS)
    expect_equal(state(bed)["state"], "degraded", "the state")
    second.start_daemon()
    until(lambda: state(bed)["state"] == "protected", "both followers")
    ask()
    run.signal(signal.SIGTERM)
    run.finish(0, ["follower-lost"])
    second.stop_daemon()
    bed.start(["true"], "--set=failure.on-follower-loss=continue").finish(0, ["follower-lost"])
    bed.follower.stop_daemon()
    bed.start(["true"], *ON_LOSS).finish(CANNOT_START)
