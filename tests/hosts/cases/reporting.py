"""What each host's log says of a crash, and the cores of one."""

import json
import os
import signal

from testbed.checks import expect, expect_equal
from testbed.follower import LOG
from testbed.sandbox import WORK


def test_crash_in_followers_log(bed):
    for number, code in (signal.SIGSEGV, "ctypes.string_at(1)"), (signal.SIGABRT, "os.abort()"):
        run = bed.start(["/usr/bin/python3", "-S", "-c", f"import ctypes, os; {code}"])
        run.finish(-number)
        bed.expect_nothing_left()
        events = [json.loads(line) for line in bed.follower.read(LOG).splitlines()[-2:]]
        expect_equal([(event["event"], event.get("signal")) for event in events],
                     [("crash", number), ("exit", number)], "the end of the follower's log")


def test_core_crosses_the_link(bed):
    """It is larger than what a connector will queue."""
    code = "import ctypes; hoard = b'h' * (160 << 20); ctypes.string_at(1)"
    before = bed.follower.writable_files()
    run = bed.start(["/usr/bin/python3", "-S", "-c", code], "--cores", WORK / "cores",
                    "--set", "failure.timeout=2m")
    run.finish(-signal.SIGSEGV)
    bed.expect_nothing_left()
    sizes = [os.stat(path).st_size >> 20 for path in run.events("crash")[0]["cores"]]
    expect_equal([160 < size < 200 for size in sizes], [True, True], f"sizes of {sizes} MiB")
    expect("cut short" not in run.notices(), run.notices())
    expect_equal(bed.follower.writable_files(), before, "files on the follower's host")
