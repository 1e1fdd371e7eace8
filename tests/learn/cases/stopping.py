"""However the run ends, learn waits for all of it and leaves nothing running."""

import os
import pty
import signal
import subprocess
from pathlib import Path

from testbed.checks import PATIENCE, expect, expect_equal, expect_in, until

from .common import POLICY, settings, start

TRAPS = "trap 'echo hup' HUP; trap 'echo int' INT; echo ready; while :; do sleep 0.05; done"


def start_script(bed, script, prefix=()):
    POLICY.unlink(missing_ok=True)
    run = start(bed, ["sh", "-c", script], "-o", POLICY, prefix=prefix)
    run.until(lambda: "ready" in run.stdout(), "the program to start")
    return run


def stop(bed, run, number):
    run.signal(number)
    expect_equal(run.wait(), 0, "the status")
    expect(settings(bed), "nothing was learned")
    expect_equal(bed.leader.processes(), [], "what still runs")


def test_signals_are_passed_on(bed):
    run = start_script(bed, TRAPS, prefix=["env", "--ignore-signal=INT,CHLD"])
    for number, word in (signal.SIGHUP, "hup"), (signal.SIGINT, "int"):
        run.signal(number)
        run.until(lambda: word in run.stdout(), f"the program to get {word}")
    stop(bed, run, signal.SIGTERM)


def test_a_wrapper_leaves_a_child(bed):
    stop(bed, start_script(bed, "sleep 600 & echo ready; wait"), signal.SIGINT)


def test_a_signal_to_its_own_group_is_not_repeated(bed):
    # learn is halted meanwhile, or a repeated signal could merge with the first.
    script = "trap 'echo got it' USR1; kill -STOP $PPID; kill -USR1 0; kill -CONT $PPID; sleep 0.5"
    run = start(bed, ["sh", "-c", script], "-o", POLICY, prefix=["setsid"])
    expect_equal((run.wait(), run.stdout()), (0, "got it\n"), "the status and the output")


def test_a_daemon(bed):
    run = start_script(bed, "setsid sleep 600 & echo ready")
    run.until(lambda: "in the background" in run.stderr(), "learn to notice")
    expect(not POLICY.exists(), "the policy was written while the daemon ran")
    stop(bed, run, signal.SIGINT)


def test_ctrl_c(bed):
    keyboard, terminal = pty.openpty()
    script = "trap 'echo int >>got' INT; : >ready; until [ -e end ]; do sleep 0.05; done"
    learner = subprocess.Popen(["setsid", "--ctty", bed.build / "bin/dmvx", "policy", "learn", "-o",
                                POLICY, "--", "sh", "-c", script],
                               stdin=terminal, stdout=terminal, stderr=terminal)
    until(Path("ready").exists, "the program to start")
    # Held back, so that a second SIGINT from it could not merge with the terminal's.
    learner.send_signal(signal.SIGSTOP)
    os.write(keyboard, b"\x03")
    until(Path("got").exists, "the program to get SIGINT")
    learner.send_signal(signal.SIGCONT)
    until(lambda: "ShdPnd:\t0000000000000000" in Path(f"/proc/{learner.pid}/status").read_text(),
          "learn to take its SIGINT")
    Path("end").touch()
    expect_equal(learner.wait(PATIENCE), 0, "the status")
    expect_equal(Path("got").read_text(), "int\n", "the signals that the program got")
    expect(settings(bed), "nothing was learned")


def test_a_lost_follower_teaches_nothing(bed):
    run = start_script(bed, "echo ready; read line")
    children = Path(f"/proc/{run.pid}/task/{run.pid}/children").read_text().split()
    follower, = (variant for variant in bed.leader.variants() if str(variant.pid) not in children)
    os.kill(follower.pid, signal.SIGKILL)
    expect_equal(run.wait(), 1, "the status")
    expect_in("nothing was learned", run.stderr(), "stderr")
    expect(not POLICY.exists(), "a policy was written")
