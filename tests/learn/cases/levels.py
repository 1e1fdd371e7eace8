"""The level is the lowest that holds the hot calls."""

import json

from testbed.checks import expect, expect_equal, expect_in
from testbed.run import CANNOT_START
from testbed.sandbox import WORK

from .common import SITE, comments, learn, learn_anew, make, subject


def test_each_level(bed):
    for level, steps in {"base": ["id", "-"], "nonsocket-ro": ["stat", "/"],
                         "nonsocket-rw": ["write", "out"], "socket-ro": ["socket", "ro"],
                         "socket-rw": ["socket", "rw"],
                         "connection": ["read", "/dev/null"]}.items():
        expect_equal(learn_anew(bed, "times", "200", *steps), [f"level = {level}"], str(steps))


def test_cold_calls_raise_nothing(bed):
    found = learn_anew(bed, "times", "500", "id", "-", "times", "20", "socket", "rw")
    expect_equal(found, ["level = base"], "the settings")


def test_level_process_gets_only_a_comment(bed):
    found = learn_anew(bed, "times", "200", "read", "/etc/passwd")
    expect_equal(found, ["level = connection"], "the settings")
    expect_in("level = process would", comments(), "the policy")
    learn_anew(bed, "times", "200", "read", make(SITE / "page"))
    expect("level = process" not in comments(), "it is advised though a local tree does as well")


def test_no_load(bed):
    run = learn(bed, ["true"])
    expect_in("\nlevel = none\n", run.stdout(), "the policy")
    expect_in("was the program under load?", run.stderr(), "the messages")


def test_common_calls_are_sampled(bed):
    file = WORK / "observation"
    run = bed.start(subject(bed, "times", "50", "write", "out", "times", "100000", "id", "-"),
                    "--observe", file)
    run.finish()
    seen = json.loads(file.read_text())
    expect_equal(seen["calls"]["write"], 50, "the count of a rare call")
    expect(seen["unseen"] < 100, f"{seen['unseen']} calls are in no count")
    expect_equal(seen["calls"]["getppid"] + seen["unseen"], 100000, "the count of a common one")
    expect(run.counter("calls.in_process") > 90000, "observing took the calls off the fast path")


def test_observe_option(bed):
    file = WORK / "observation"
    steps = subject(bed, "times", "50", "id", "-", "read", make(SITE / "page", 10))
    bed.start(steps, "--observe", file, "--set", "monitor.level=none").finish()
    seen = json.loads(file.read_text())
    expect_equal((seen["calls"]["getppid"], seen["unseen"]), (50, 0), "calls seen and unseen")
    site = next(folder for folder in seen["folders"] if folder["path"] == str(SITE))
    expect_equal((site["opens"], site["bytes"], site["written"]), (50, 500, False), "the folder")
    expect_equal(file.stat().st_mode & 0o777, 0o600, "the mode")

    run = bed.start(steps, "--observe", WORK / "absent/observation")
    run.finish(CANNOT_START)
    expect_in("cannot write --observe", run.stderr(), "the error")
