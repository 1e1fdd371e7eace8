"""Under load, a part freezes or the link is slow. The run ends, or goes on, as the policy says."""

import contextlib
import os
import signal
import time

from testbed.checks import expect_equal, expect_in, until
from testbed.follower import PORT
from testbed.processes import kill
from testbed.run import FOLLOWER_LOST

from .loss import CONTINUE
from .relay import Relay
from .traffic import surviving, under_load

TIMEOUT_SECONDS = 4
TIMEOUT = "--set", f"failure.timeout={TIMEOUT_SECONDS}s"


def variant(host):
    return host.named("lighttpd").pid


def monitor(host):
    return host.named("lighttpd").tracer


def connector(host):
    return host.named("dmvx-connector").pid


@contextlib.contextmanager
def frozen(pid):
    kill(pid, signal.SIGSTOP)
    yield
    with contextlib.suppress(ProcessLookupError):
        kill(pid, signal.SIGCONT)


def outlast_timeout():
    time.sleep(1.5 * TIMEOUT_SECONDS)


def expect_loss(run):
    run.finish(FOLLOWER_LOST, ["follower-lost"])
    expect_equal([event["status"] for event in run.events("exit")], [FOLLOWER_LOST], "logged exits")
    expect_equal(run.stderr().count("dmvx-run: "), 1, "dmvx's lines on standard error")


def expect_blame(run, follower, reason):
    (loss,) = run.events("follower-lost")
    expect_in(follower, loss["follower"], "the name of the lost follower")
    expect_in(reason, loss["summary"], "the reason")


def lose_by_freezing(bed, part, host):
    """The run ends while the part is frozen. What is left of it goes when the part thaws."""
    with under_load(bed, *TIMEOUT) as traffic, frozen(part(host)):
        expect_loss(traffic.run)
    bed.expect_nothing_left()
    return traffic.run


def test_frozen_follower_variant(bed):
    """Its monitor gives it only the leader's signals, so it does not stop at all."""
    with surviving(bed, *TIMEOUT) as traffic:
        kill(variant(bed.follower), signal.SIGSTOP)
        traffic.expect_progress()


def test_frozen_follower_monitor(bed):
    run = lose_by_freezing(bed, monitor, bed.follower)
    expect_blame(run, bed.follower.address, "has a monitor that was silent")


def test_frozen_follower_connector(bed):
    run = lose_by_freezing(bed, connector, bed.follower)
    expect_blame(run, bed.follower.address, "was silent")


def test_frozen_leader_connector(bed):
    lose_by_freezing(bed, connector, bed.leader)


def soak_frozen_daemon(bed):
    """A running follower does not need it."""
    with surviving(bed, *TIMEOUT) as traffic, frozen(bed.follower.daemon_pid):
        outlast_timeout()
        traffic.expect_progress()
    # nsenter stops when its child does.
    nsenter = bed.follower.daemon.pid
    until(lambda: os.waitid(os.P_PID, nsenter, os.WSTOPPED | os.WNOHANG), "nsenter to stop")
    kill(nsenter, signal.SIGCONT)


def soak_frozen_leader_variant(bed):
    """This is job control, which is no alarm however long it lasts."""
    with surviving(bed, *TIMEOUT), frozen(variant(bed.leader)):
        outlast_timeout()


def soak_frozen_leader_monitor(bed):
    """Nothing else can end the run, and the monitor blames no follower for its own pause."""
    with surviving(bed, *TIMEOUT), frozen(monitor(bed.leader)):
        outlast_timeout()


def continue_without(bed, part):
    with surviving(bed, *TIMEOUT, *CONTINUE, alarms=["follower-lost"]) as traffic:
        with frozen(part(bed.follower)):
            traffic.run.until(lambda: traffic.run.events("follower-lost"), "the loss to be logged")
            traffic.expect_progress()
        until(lambda: not bed.follower.processes(), "the lost follower's processes to end")


def test_continue_after_frozen_monitor(bed):
    continue_without(bed, monitor)


def test_continue_after_frozen_connector(bed):
    continue_without(bed, connector)


@contextlib.contextmanager
def relayed(bed):
    with contextlib.closing(Relay((bed.follower.address, PORT))) as relay:
        bed.link_options[bed.link_options.index(bed.follower.address)] = relay.address
        yield relay


def bear_delay(bed, *options):
    with relayed(bed) as relay, surviving(bed, *options):
        relay.delay = 0.02


def test_delayed_link(bed):
    bear_delay(bed)


def test_delayed_link_with_held_output(bed):
    bear_delay(bed, "--set", "monitor.output=held")


def test_link_delayed_past_timeout(bed):
    with relayed(bed) as relay, under_load(bed, *TIMEOUT) as traffic:
        relay.delay = 100 * TIMEOUT_SECONDS
        expect_loss(traffic.run)
        expect_blame(traffic.run, relay.address, "was silent")
        bed.expect_nothing_left()
