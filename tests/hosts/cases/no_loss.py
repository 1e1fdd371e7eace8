"""Nothing that a variant does may end the protection of a run that continues after a loss."""

import signal
import time

from testbed.checks import expect_equal
from testbed.run import FOLLOWER_LOST
from testbed.sandbox import PROGRAMS

from .common import built, finish_echo, start_echo

DIVERGED = 86
CONTINUE = "--set", "failure.on-follower-loss=continue"


def expect_to_stop(bed, how, status, alarm, *options):
    library = bed.install(PROGRAMS / "only.so", built(bed, "libgreeting1.so").read_bytes())
    run = bed.start([built(bed, "stray"), how], *CONTINUE, *options)
    run.until(run.stdout, "the program to be ready")
    bed.follower.path(library).unlink()
    run.tell(str(library))
    run.finish(status, [alarm])
    expect_equal(run.stdout(), "ready\n", "the output")
    bed.expect_nothing_left()


def test_crash_beside_library(bed):
    expect_to_stop(bed, "crash", DIVERGED, "divergence")


def test_crash_beside_library_paranoid(bed):
    expect_to_stop(bed, "crash", DIVERGED, "divergence", "--policy", "paranoid")


def test_other_call_beside_library(bed):
    expect_to_stop(bed, "other_call", DIVERGED, "divergence")


def test_library_wanted_by_both(bed):
    expect_to_stop(bed, "alike", FOLLOWER_LOST, "follower-lost")


def test_half_a_record(bed):
    expect_to_stop(bed, "half_record", FOLLOWER_LOST, "follower-lost",
                   "--set", "failure.timeout=2s")


def test_skipped_death(bed):
    """The run cannot end until the follower has checked the stream to its end."""
    bed.link_options.clear()
    run = bed.start([built(bed, "stray"), "skipped_death"], "--set=failure.timeout=500ms")
    run.until(run.stdout, "the program to be ready")
    time.sleep(0.2)
    run.signal(signal.SIGKILL)
    run.finish(-signal.SIGKILL, ["divergence"])
    bed.expect_nothing_left()


def test_starved_connector(bed):
    """Its kernel answers for it at first. Then its window fills, and the kernel is quiet too."""
    bed.follower.call("sh", "-c", "echo 4096 65536 65536 >/proc/sys/net/ipv4/tcp_rmem")
    run = start_echo(bed, *CONTINUE, "--set", "failure.timeout=1h")
    connector = bed.follower.named("dmvx-connector").pid
    bed.follower.kill(connector, signal.SIGSTOP)
    time.sleep(0.6)
    run.tell("x" * (1 << 20))
    time.sleep(1.5)
    expect_equal(run.events("follower-lost"), [], "losses")
    bed.follower.kill(connector, signal.SIGCONT)
    finish_echo(run)
