"""CPython's own tests of files, signals, threads and processes."""

import os
import tempfile
from concurrent.futures import ThreadPoolExecutor

from testbed.checks import Failure, Skip, expect
from testbed.sandbox import WORK

PYTHON = "/usr/bin/python3"
SUITES = "test_os", "test_signal", "test_threading", "test_subprocess", "test_select"
NESTED = """
import signal, sys
passes = i = 0
signal.signal(signal.SIGTERM, lambda *_: sys.exit(print(passes, i)))
print("counting")
while True:
    for i in range({steps}):
        pass
    passes += 1
"""
COUNTING = """
import signal
count, going = 0, True
signal.signal(signal.SIGTERM, lambda *_: globals().update(going=False))
print("counting")
while going:
    count += 1
print(count)
"""


def trouble(bed, case, protected):
    """Why a case did not pass, if so. Each has its own run, so that one alarm costs one case."""
    run = bed.start([PYTHON, "-B", "-m", "unittest", case], protected=protected,
                    prefix=["env", f"--chdir={tempfile.mkdtemp(dir=WORK)}"])
    run.end_input()
    try:
        run.finish(timeout=60)
        expect(run.stderr().endswith("\nOK\n"), "skipped")
    except Failure as failure:
        run.process.kill()
        alarms = [event["summary"] for event in run.events("divergence", "follower-lost")]
        return "; ".join([str(failure), *alarms]), run
    return None


def troubles(bed, cases, protected):
    """Several at once, since many of them sleep."""
    with ThreadPoolExecutor(4) as pool:
        found = pool.map(lambda case: trouble(bed, case, protected), cases)
    return {case: why for case, why in zip(cases, found) if why}


def need_landmarks():
    if os.uname().machine != "x86_64":
        raise Skip("a task that makes no call is preempted only on x86-64")


def prepare(bed):
    bed.follower.restart_daemon(["/usr", "/bin", "/lib", "/tmp", WORK])
    try:
        bed.leader.call(PYTHON, "-c", "import test.test_os")
    except Failure:
        raise Skip("CPython's test suite is not installed") from None


def test_tight_loops(bed):
    need_landmarks()
    prepare(bed)
    case = "test.test_threading.InterruptMainTests.test_can_interrupt_tight_loops"
    why = trouble(bed, case, protected=True)
    expect(not why, why and why[0])


def test_count_until_terminated(bed):
    """The count is printed, so the handler must have run at the same pass in both variants."""
    need_landmarks()
    run = bed.start([PYTHON, "-Suc", COUNTING])
    run.until(lambda: run.stdout() or None, "the loop to start")
    run.stop()
    expect(int(run.stdout().split()[1]) >= 0, "no count was printed")


def soak_count_until_terminated(bed):
    """CPython's own count of changes to dictionaries differs by one in about half of all runs."""
    for _ in range(40):
        test_count_until_terminated(bed)


def soak_nested_count_until_terminated(bed):
    """The outer count lies outside the scene, and the passes are about as long as a check."""
    need_landmarks()
    for steps in 3 * list(range(1_000_000, 9_000_000, 1_000_000)):
        run = bed.start([PYTHON, "-Suc", NESTED.format(steps=steps)],
                        "--set=diversity.layout=congruent")
        run.until(lambda: run.stdout() or None, "the loop to start")
        run.stop()
        expect(int(run.stdout().split()[1]) >= 0, "no count was printed")


def soak_suites(bed):
    prepare(bed)
    cases = bed.leader.text(PYTHON, "-B", "-m", "test", "--list-cases", *SUITES).split()
    failing = troubles(bed, cases, protected=False)
    passing = [case for case in cases if case not in failing]
    expect(len(passing) > len(cases) / 2, f"{len(passing)} of {len(cases)} cases pass natively")

    differing = troubles(bed, passing, protected=True)
    for _, run in differing.values():
        print(run.report())
    for case, (reason, _) in differing.items():
        print(f"differs: {case}: {reason}")
    print(f"{len(passing) - len(differing)} of the {len(passing)} cases that pass natively pass")
    expect(len(differing) <= 0.05 * len(passing), "under 95% pass")
