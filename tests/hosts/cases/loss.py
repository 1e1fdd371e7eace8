"""When a part dies or falls silent, the run ends and leaves nothing behind."""

import signal

from testbed.checks import expect_equal, until
from testbed.processes import kill
from testbed.run import FOLLOWER_LOST

from .common import finish_echo, start_echo

SHORT_TIMEOUT = "--set", "failure.timeout=5s"
CONTINUE = "--set", "failure.on-follower-loss=continue"


def expect_loss(bed, run):
    run.finish(FOLLOWER_LOST, ["follower-lost"])
    expect_equal(len(run.stderr().splitlines()), 1, "lines on standard error")
    bed.expect_nothing_left()


def test_follower_variant(bed):
    run = start_echo(bed)
    kill(bed.follower.named("cat").pid)
    expect_loss(bed, run)


def test_follower_monitor(bed):
    run = start_echo(bed)
    kill(bed.follower.named("cat").tracer)
    expect_loss(bed, run)


def test_follower_connector(bed):
    run = start_echo(bed)
    kill(bed.follower.named("dmvx-connector").pid)
    expect_loss(bed, run)


def test_one_of_two_followers(bed):
    second = bed.add_follower()
    run = start_echo(bed)
    kill(second.named("cat").tracer)
    expect_loss(bed, run)


def test_cut_link(bed):
    run = start_echo(bed, *SHORT_TIMEOUT)
    bed.cut_link()
    expect_loss(bed, run)


def test_leader_connector(bed):
    run = start_echo(bed, *SHORT_TIMEOUT)
    kill(bed.leader.named("dmvx-connector").pid)
    expect_loss(bed, run)


def test_leader_monitor(bed):
    run = start_echo(bed)
    kill(bed.leader.named("cat").tracer)
    run.finish(-signal.SIGKILL)
    bed.expect_nothing_left()


def test_leader_variant(bed):
    run = start_echo(bed)
    kill(run.pid)
    run.finish(-signal.SIGKILL)
    bed.expect_nothing_left()


def expect_to_continue(bed, run):
    run.until(lambda: run.events("follower-lost"), "the loss to be logged")
    until(lambda: not bed.follower.processes(), "the lost follower's processes to end")
    finish_echo(run, ["follower-lost"])
    bed.expect_nothing_left()


def test_continue_after_kill(bed):
    run = start_echo(bed, *CONTINUE)
    kill(bed.follower.named("cat").pid)
    expect_to_continue(bed, run)


def test_continue_after_cut(bed):
    run = start_echo(bed, *CONTINUE, *SHORT_TIMEOUT, "--set", "failure.rejoin-timeout=1s")
    bed.cut_link()
    expect_to_continue(bed, run)
