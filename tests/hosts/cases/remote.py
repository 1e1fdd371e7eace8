"""The tests of single programs again, with the follower on a second host."""

import os
import subprocess

from testbed.checks import Skip, expect_equal
from testbed.sandbox import SOURCE, WORK

# These repeat other tests under other options.
RERUNS = "level-none|two-followers"
TASKS = "processes|signals|threads"


def ctest(bed, folder, *options, without=RERUNS):
    """Runs a folder's tests from a directory of its own, to leave the outer ctest's files alone."""
    tests = bed.build / "tests" / folder
    if not (tests / "CTestTestfile.cmake").exists():
        raise Skip(f"{tests} is not configured")
    # Some cases run a script that they have written.
    bed.restart_daemon(["/usr", "/bin", "/lib", "/tmp", SOURCE, bed.build])
    (WORK / "CTestTestfile.cmake").write_text(f'subdirs("{tests}")\n')
    done = subprocess.run(
        [os.environ.get("DMVX_CTEST", "ctest"), "--test-dir", WORK, "--output-on-failure",
         "--no-tests=error", "--label-exclude", f"^(soak|{without})$", *options],
        env={**os.environ, "DMVX_TEST_OPTIONS": " ".join(map(str, bed.link_options))})
    expect_equal(done.returncode, 0, "ctest's status")
    bed.expect_nothing_left()


def test_tools(bed):
    ctest(bed, "tools")


def test_divergence(bed):
    ctest(bed, "programs", "--label-regex", "^divergence$")


def test_tasks(bed):
    ctest(bed, "programs", "--label-regex", f"^({TASKS})$")


def test_other_programs(bed):
    ctest(bed, "programs", without=f"{RERUNS}|{TASKS}|divergence")


def soak_tasks_under_load(bed):
    # These end with the client's host.
    for _ in os.sched_getaffinity(0):
        subprocess.Popen(bed.client.command("sh", "-c", "while :; do :; done"))
    ctest(bed, "programs", "--label-regex", f"^({TASKS})$", "-j2",
          "--repeat", f"until-fail:{os.environ.get('DMVX_SOAK_REPEATS', 100)}")
