"""Runs that would take too long or are hard to bring about, from a stand-in for dmvx-run."""

import json
import shutil

from testbed.checks import expect_equal, expect_in
from testbed.run import DIVERGED
from testbed.sandbox import PROGRAMS, WORK

EXIT = {"event": "exit", "status": 0}


def learn_from(bed, calls, events, status=0):
    (WORK / "seen").write_text(json.dumps({"started": True, "calls": calls}))
    (WORK / "events").write_text("".join(json.dumps(event) + "\n" for event in events))
    bed.install(PROGRAMS / "dmvx-run", b'#!/bin/sh\ncp events "$2"; cp seen "$4"\n', 0o755)
    run = bed.start([shutil.copy(bed.build / "bin/dmvx", PROGRAMS), "policy", "learn", "--", "x"],
                    protected=False)
    expect_equal(run.wait(), status, "the status of learn")
    return run


def test_a_tiny_share_is_cold(bed):
    for accepts, level in (900, "socket-rw"), (1100, "connection"):
        run = learn_from(bed, {"sendto": 1000000, "accept4": accepts}, [EXIT])
        expect_in(f"\nlevel = {level}\n", run.stdout(), "the policy")


def test_a_monitor_that_died(bed):
    expect_in("not watched to its end", learn_from(bed, {}, [], status=1).stderr(), "stderr")


def test_doubtful_output(bed):
    for variants, reason in (
            ([{}, {}], "not known where"),
            ([{"descriptor": "pipe:[1]", "data": {"hex": text}} for text in ("41c3", "41c4")],
             "not text")):
        event = {"event": "divergence", "kind": "data", "cause": {"code": "leaked-pointer"},
                 "variants": variants}
        expect_in(reason, learn_from(bed, {}, [event, EXIT], status=DIVERGED).stderr(), "stderr")
