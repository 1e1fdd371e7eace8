"""The tests of single programs again, with the follower on a second host."""

import os
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor

from testbed.checks import Skip, expect, expect_equal
from testbed.sandbox import SOURCE, WORK

# These repeat other tests under other options.
RERUNS = "level-none|two-followers|policy|remote|paranoid|paranoid-remote"
TASKS = "processes|signals|threads"
# A sample of each of these has a remote follower already.
SAMPLED = "escapes|mapped|channels|levels|turns|sandboxes"


def allow_scripts(bed, folder):
    """Some cases run a script that they have written."""
    bed.follower.restart_daemon(["/usr", "/bin", "/lib", folder, SOURCE, bed.build])


def ctest(bed, folder, *options, without=RERUNS):
    """Runs a folder's tests from a directory of its own, to leave the outer ctest's files alone."""
    tests = bed.build / "tests" / folder
    if not (tests / "CTestTestfile.cmake").exists():
        raise Skip(f"{tests} is not configured")
    allow_scripts(bed, "/tmp")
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
    ctest(bed, "programs", without=f"{RERUNS}|{TASKS}|{SAMPLED}|divergence")


def soak_sampled_programs(bed):
    ctest(bed, "programs", "--label-regex", f"^({SAMPLED})$")


def repeat_case(bed, program, name, times):
    about = dict(line.split("=", 1) for line in
                 bed.leader.text(program, "--describe", name).splitlines())
    folder = WORK / f"{program.name}.{name}"
    for _ in range(times):
        folder.mkdir()
        run = bed.start([program, name], *about["options"].replace("@", str(folder)).split(),
                        prefix=["env", f"--chdir={folder}"])
        run.end_input()
        status = run.wait()
        expect(status in (int(about["status"]), 128 - int(about["status"])) and
               not run.events("divergence", "follower-lost"), f"{folder.name}:\n{run.report()}")
        bed.runs.remove(run)
        shutil.rmtree(run.folder)
        shutil.rmtree(folder)


def soak_tasks_under_load(bed):
    """Three cases run at a time for each core, which is the load."""
    allow_scripts(bed, WORK)
    times = int(os.environ.get("DMVX_SOAK_REPEATS", 100))
    programs = [bed.build / "tests/programs" / subject for subject in TASKS.split("|")]
    cases = [(program, name) for program in programs
             for name in bed.leader.text(program, "--list").split()]
    with ThreadPoolExecutor(3 * len(os.sched_getaffinity(0))) as pool:
        results = [pool.submit(repeat_case, bed, *case, times) for case in cases]
        for result in results:
            if result.exception():
                print(result.exception(), flush=True)
    expect(not any(result.exception() for result in results), "some cases failed")
    print(f"{len(cases)} cases passed {times} times each")
    bed.expect_nothing_left()
