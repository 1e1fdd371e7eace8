"""What dmvx-run inherits does not weaken or break a run."""

import signal

from testbed.checks import expect_equal, need

AS_INIT = ["unshare", "--pid", "--fork", "--mount-proc"]
PRINT_HEAP_ADDRESS = ["perl", "-e", "print \\my @list"]


def test_as_pid_1(bed):
    run = bed.start(["sh", "-c", "(true &); sleep 0.1; wait; exit 3"], prefix=AS_INIT)
    expect_equal(run.wait(), 3, "the status")
    expect_equal([event["status"] for event in run.events("exit")], [3], "the logged status")


def test_pid_1_passes_signals_on(bed):
    run = bed.start(["sh", "-c", "kill -TERM 1; exec sleep 60"], prefix=AS_INIT)
    expect_equal(run.wait(), 128 + signal.SIGTERM, "the status")


def test_randomisation_switched_off(bed):
    bed.follower.stop_daemon()
    bed.link_options.clear()
    run = bed.start(PRINT_HEAP_ADDRESS, prefix=[need("setarch"), "--addr-no-randomize"])
    expect_equal(run.wait(), 86, "the status")
