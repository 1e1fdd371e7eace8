"""Nothing that a variant does may end the protection of a run that continues after a loss."""

from testbed.checks import expect_equal
from testbed.run import FOLLOWER_LOST
from testbed.sandbox import PROGRAMS

from .common import built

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
