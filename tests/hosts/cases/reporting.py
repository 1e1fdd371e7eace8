"""What each host's log says of a crash."""

import json
import signal

from testbed.checks import expect_equal
from testbed.follower import LOG


def test_crash_in_followers_log(bed):
    for number, code in (signal.SIGSEGV, "ctypes.string_at(1)"), (signal.SIGABRT, "os.abort()"):
        run = bed.start(["/usr/bin/python3", "-S", "-c", f"import ctypes, os; {code}"])
        run.finish(-number)
        bed.expect_nothing_left()
        events = [json.loads(line) for line in bed.follower.read(LOG).splitlines()[-2:]]
        expect_equal([(event["event"], event.get("signal")) for event in events],
                     [("crash", number), ("exit", number)], "the end of the follower's log")
