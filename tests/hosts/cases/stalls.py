"""Under load, a part dies or freezes, or the link fails. The run does as the policy says."""

import contextlib
import ctypes
import json
import os
import re
import signal
import time

from testbed.checks import Skip, expect, expect_equal, expect_in, until
from testbed.follower import LOG, PORT
from testbed.processes import kill
from testbed.run import FOLLOWER_LOST

from .common import start_echo
from .loss import CONTINUE
from .relay import Relay
from .traffic import surviving, under_load

TIMEOUT_SECONDS = 4
# As much again for a loaded machine, and still less than the default timeout.
DEADLINE_SECONDS = 2 * TIMEOUT_SECONDS
TIMEOUT = "--set", f"failure.timeout={TIMEOUT_SECONDS}s"
PTRACE_SEIZE, PTRACE_INTERRUPT = 0x4206, 0x4207
# A reset, if bytes were still on their way.
LINK_ENDED = "closed the link|became unreachable"


def variant(host):
    return host.named("lighttpd").pid


def monitor(host):
    return host.named("lighttpd").tracer


def connector(host):
    return host.named("dmvx-connector").pid


@contextlib.contextmanager
def frozen(*pids):
    for pid in pids:
        kill(pid, signal.SIGSTOP)
    yield
    for pid in pids:
        with contextlib.suppress(ProcessLookupError):
            kill(pid, signal.SIGCONT)


@contextlib.contextmanager
def stuck(pid):
    """Frozen so that SIGCONT is no help, as in a frozen cgroup. It must have died by the end."""
    libc = ctypes.CDLL(None, use_errno=True)
    if any(libc.ptrace(request, pid, None, None) for request in (PTRACE_SEIZE, PTRACE_INTERRUPT)):
        raise Skip(f"cannot trace a part of dmvx: {os.strerror(ctypes.get_errno())}")
    os.waitpid(pid, 0)
    yield
    _, status = os.waitpid(pid, os.WNOHANG)
    expect_equal(os.waitstatus_to_exitcode(status), -signal.SIGKILL, "the stuck part's end")


@contextlib.contextmanager
def killed(pid):
    kill(pid)
    yield


def outlast_timeout():
    time.sleep(1.5 * TIMEOUT_SECONDS)


def expect_loss(run):
    run.finish(FOLLOWER_LOST, ["follower-lost"], DEADLINE_SECONDS)
    expect_equal([event["status"] for event in run.events("exit")], [FOLLOWER_LOST], "logged exits")
    expect_equal(run.stderr().count("dmvx-run: "), 1, "dmvx's lines on standard error")


def expect_blame(run, follower, reason):
    (loss,) = run.events("follower-lost")
    expect_in(follower, loss["follower"], "the name of the lost follower")
    expect(re.search(reason, loss["summary"]), f"'{loss['summary']}' lacks '{reason}'")


def expect_followers_notice(bed, reason):
    events = map(json.loads, bed.follower.path(LOG).read_text().splitlines())
    notices = [event["message"] for event in events if event["event"] == "notice"]
    expect(any(re.search(reason, text) for text in notices), f"{notices} lack '{reason}'")


def lose(bed, fault, part, host, leader_says, follower_says=None):
    """The run ends, and nothing is left of it, with no help from outside."""
    with under_load(bed, *TIMEOUT) as traffic, fault(part(host)):
        expect_loss(traffic.run)
        bed.expect_nothing_left()
    expect_blame(traffic.run, bed.follower.address, leader_says)
    if follower_says:
        expect_followers_notice(bed, follower_says)


def lose_leader(bed, fault, part):
    with under_load(bed, *TIMEOUT) as traffic, fault(part(bed.leader)):
        traffic.run.finish(-signal.SIGKILL, timeout=DEADLINE_SECONDS)
        bed.expect_nothing_left()
    return traffic.run


def test_killed_follower_variant(bed):
    lose(bed, killed, variant, bed.follower, "had its process .* killed", "killed")


def test_killed_follower_monitor(bed):
    lose(bed, killed, monitor, bed.follower, LINK_ENDED)


def test_killed_follower_connector(bed):
    lose(bed, killed, connector, bed.follower, LINK_ENDED, "the connector died")


def test_killed_leader_connector(bed):
    lose(bed, killed, connector, bed.leader, "the connector died", LINK_ENDED)


def test_killed_leader_monitor(bed):
    lose_leader(bed, killed, monitor)
    expect_followers_notice(bed, LINK_ENDED)


def test_killed_leader_variant(bed):
    run = lose_leader(bed, killed, variant)
    expect_equal([event["signal"] for event in run.events("exit")], [signal.SIGKILL], "logged exit")


def test_killed_daemon(bed):
    with surviving(bed, *TIMEOUT):
        kill(bed.follower.daemon_pid)


def test_frozen_follower_variant(bed):
    """Its monitor gives it only the leader's signals, so it does not stop at all."""
    with surviving(bed, *TIMEOUT) as traffic:
        kill(variant(bed.follower), signal.SIGSTOP)
        traffic.expect_progress()


def test_frozen_follower_monitor(bed):
    lose(bed, frozen, monitor, bed.follower, "a monitor that (stopped|was silent)",
         f"this host's monitor stopped running|{LINK_ENDED}")


def test_stuck_follower_monitor(bed):
    lose(bed, stuck, monitor, bed.follower, "a monitor that (stopped|was silent)")


def test_frozen_follower_connector(bed):
    lose(bed, frozen, connector, bed.follower, "had a connector that stopped|was silent",
         "this host's connector stopped running")


def test_stuck_follower_connector(bed):
    lose(bed, stuck, connector, bed.follower, f"was silent|{LINK_ENDED}",
         "this host's connector stopped running")


def test_frozen_leader_connector(bed):
    lose(bed, frozen, connector, bed.leader, "this host's connector stopped running",
         "had a connector that stopped|was silent")


def test_stuck_leader_connector(bed):
    lose(bed, stuck, connector, bed.leader, "this host's connector stopped running",
         f"was silent|{LINK_ENDED}")


def test_frozen_leader_monitor(bed):
    lose(bed, frozen, monitor, bed.leader, "this host's monitor stopped running",
         "had a monitor that stopped running")


def test_stuck_leader_monitor(bed):
    """Only the follower's log can tell of it."""
    lose_leader(bed, stuck, monitor)
    expect_followers_notice(bed, "had a monitor that stopped running")


def test_frozen_follower_host(bed):
    """Nothing there can run, so what is left of the run goes when the host does again."""
    with under_load(bed, *TIMEOUT) as traffic:
        with frozen(monitor(bed.follower), connector(bed.follower)):
            expect_loss(traffic.run)
    expect_blame(traffic.run, bed.follower.address, "was silent")
    bed.expect_nothing_left()


def test_pause_of_both_hosts(bed):
    with surviving(bed, *TIMEOUT):
        hosts = bed.leader, bed.follower
        with frozen(*(part(host) for host in hosts for part in (monitor, connector))):
            outlast_timeout()


def test_unprotected_run_loses_its_connector(bed):
    """Its ring would fill, and it would hang."""
    run = start_echo(bed, *TIMEOUT, *CONTINUE)
    kill(bed.follower.named("cat").pid)
    run.until(lambda: run.events("follower-lost"), "the loss to be logged")
    kill(connector(bed.leader))
    run.finish(FOLLOWER_LOST, ["follower-lost"])
    expect_in("the connector has died", run.notices(), "the notices")
    bed.expect_nothing_left()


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


def continue_without(bed, part, host):
    with surviving(bed, *TIMEOUT, *CONTINUE, alarms=["follower-lost"]) as traffic:
        with frozen(part(host)):
            traffic.run.until(lambda: traffic.run.events("follower-lost"), "the loss to be logged")
            traffic.expect_progress()
            until(lambda: not bed.follower.processes(), "the lost follower's processes to end")


def test_continue_after_frozen_monitor(bed):
    continue_without(bed, monitor, bed.follower)


def test_continue_after_frozen_connector(bed):
    continue_without(bed, connector, bed.follower)


def test_continue_after_frozen_leader_monitor(bed):
    continue_without(bed, monitor, bed.leader)


def test_partition(bed):
    with under_load(bed, *TIMEOUT) as traffic:
        bed.cut_link()
        expect_loss(traffic.run)
        bed.expect_nothing_left()
    expect_blame(traffic.run, bed.follower.address, "was silent")
    expect_followers_notice(bed, "was silent")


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


def soak_new_stream_on_a_slow_link(bed):
    """The leader's reminders about a child get there long before the child's first records."""
    with relayed(bed) as relay:
        run = bed.start(["sh", "-c", "echo ready; read line; (:); exit 0"],
                        "--set=failure.timeout=400ms")
        run.until(run.stdout, "the program to be ready")
        # By small steps, so that the link is never silent.
        while relay.delay < 0.7:
            relay.delay += 0.05
            time.sleep(0.15)
        run.tell("\n")
        run.finish(0)


def test_link_delayed_past_timeout(bed):
    with relayed(bed) as relay, under_load(bed, *TIMEOUT) as traffic:
        relay.delay = 100 * TIMEOUT_SECONDS
        expect_loss(traffic.run)
        expect_blame(traffic.run, relay.address, "was silent")
        bed.expect_nothing_left()


def test_cut_link(bed):
    with relayed(bed) as relay, under_load(bed, *TIMEOUT) as traffic:
        relay.cut()
        expect_loss(traffic.run)
        bed.expect_nothing_left()
    expect_blame(traffic.run, relay.address, LINK_ENDED)
    expect_followers_notice(bed, LINK_ENDED)
