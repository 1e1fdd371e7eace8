#!/usr/bin/python3
"""check.py BUILD FUNCTION: what is reported of real runs of the cases in tests/programs."""

import json
import os
import re
import sys
import tempfile
from pathlib import Path

from testbed.checks import expect, expect_equal, expect_in, until
from testbed.run import DIVERGED, Run

PREVENTED = "effect +The call did not take effect"
HAPPENED = "effect +The call took effect"


def start(case, *options):
    """The leader is the odd variant, if the case has one."""
    build = Path(sys.argv[1])
    subject, name = case.split(".")
    Path("pending").touch()
    return Run(build, Path.cwd(), [build / "tests/programs" / subject, name], options,
               ["env", "ODD_VARIANT=leader"])


def diverge(case, *options):
    run = start(case, *options)
    run.finish(DIVERGED, ["divergence"])
    return run


def expect_lines(run, *patterns):
    """Each pattern starts a line of `dmvx log show`."""
    report = run.show()
    for pattern in patterns:
        expect(re.search(f"^ *{pattern}", report, re.MULTILINE), f"no '{pattern}' in:\n{report}")


def in_leader(function):
    return rf"#\d+ +{function} (at|in) "


def in_follower(function):
    """In the second column, whether or not the first has a frame of that depth."""
    return rf"#\d+ .{{40,}} {function} (at|in) "


def in_both(function):
    return in_leader(function), in_follower(function)


def test_call():
    expect_lines(diverge("divergence.call"),
                 r"Divergence \w+: the leader called unlinkat but the follower called mkdirat",
                 "kind +call", "> call +unlinkat +mkdirat", 'argument 2 +"pending" +"made"',
                 *in_both("case_call"), PREVENTED, "cause +unknown")


def test_argument():
    run = diverge("divergence.path")
    expect_lines(run, r"Divergence \w+: argument 2 of mkdirat differs", "kind +argument",
                 '> argument 2 +"made-b" +"made-a"', "argument 3 +0700 +0700",
                 *in_both("differ_in_path"), PREVENTED, "cause +unknown")
    expect_equal(len(re.findall("^>", run.show(), re.MULTILINE)), 1, "marked lines")


def test_data():
    run = diverge("divergence.write_100k")
    expect_lines(run, r"Divergence \w+: the output of write differs at byte 102399", "kind +data",
                 "descriptor +/.*/data", r"> 102384 +leader .* 62 +\|.*b\|",
                 r"> +follower .* 61 +\|.*a\|", "call site +_*(libc_)?write",
                 in_follower("differ_in_last_byte"), HAPPENED)
    marked, marker = re.search(r"^(> +follower .*)\n( +\^\^)$", run.show(), re.MULTILINE).groups()
    expect_equal(marked[marker.index("^"):len(marker)], "61", "the marked byte")


def test_data_is_no_pointer():
    """One letter differs, after bytes that are the same in both and happen not to be text."""
    expect_lines(diverge("divergence.write_100k"), "cause +unknown")


def test_leaked_pointer():
    expect_lines(diverge("divergence.heap_address"), "kind +data", "cause +leaked-pointer",
                 "if benign +--set files.unchecked=", in_follower("case_heap_address"), HAPPENED)


def test_held_data():
    expect_lines(diverge("divergence.write_small", "--policy", "paranoid"),
                 r"Divergence \w+: the output of write differs at byte 15",
                 *in_both("differ_in_last_byte"), PREVENTED)


def test_signal():
    expect_lines(diverge("divergence.crash"),
                 r"Divergence \w+: the leader crashed but the follower called renameat2",
                 "kind +signal", "argument 1 +SIGSEGV", in_leader("crash"),
                 in_follower("take_effect"), PREVENTED, "cause +crash")


def test_timeout():
    expect_lines(diverge("divergence.endless_loop", "--set", "failure.timeout=1s"),
                 "kind +timeout", "detail +the leader kept computing",
                 r">? *call +\(no call\) +renameat2", in_leader("spin_forever"),
                 in_follower("take_effect"), PREVENTED, "cause +timeout",
                 "if benign +--set failure.timeout=")


def test_tamper():
    expect_lines(diverge("guards.sensitive_call_from_gate"), "kind +tamper",
                 "detail +ipmon's code was used", ">? *call +mkdirat", 'argument 2 +"made"',
                 PREVENTED, "cause +tampering")
    expect_lines(diverge("guards.window_unmap"), "kind +tamper",
                 "detail +the program tried to change the monitor's own mappings",
                 ">? *call +munmap", in_leader("_*munmap"), PREVENTED, "cause +tampering")


def test_misprediction():
    expect_lines(diverge("prediction.option_stops", "--set", "replication.on-mispredict=stop"),
                 "detail +a result was not the predicted one", ">? *call +setsockopt", HAPPENED)


def test_standard_error():
    run = diverge("divergence.path")
    (event,) = run.events("divergence")
    expect_in(f"see: dmvx log show {event['id']} {run.log}\n", run.stderr(), "standard error")


def await_event(path):
    until(path.exists, "the command to run")
    return json.loads(path.read_text())


def on_event(path):
    return "--on-event", f"cat >{path}.part && mv {path}.part {path}"


def test_on_event():
    run = diverge("divergence.path", *on_event(Path("event")))
    expect_equal([await_event(Path("event"))], run.events("divergence"), "the command's input")


def test_no_data():
    """Each secret shows by default, so that its absence means something."""
    for case, secret in ("path", "made-b"), ("write_shorter", b"same star".hex()):
        for setting, shown in ("excerpt", True), ("none", False):
            run = diverge(f"divergence.{case}", "--set", f"log.data={setting}",
                          *on_event(Path(case + setting)))
            event = json.dumps(await_event(Path(case + setting)))
            for name, text in ("log", run.read("log")), ("event", event):
                expect_equal(secret in text, shown, f"{secret} in the {name}, with {setting}")


def test_full_disk():
    run = start("divergence.path", "--log", "/dev/full")
    expect_equal(run.wait(), DIVERGED, "exit status")
    expect_in("argument 2 of mkdirat differs", run.stderr(), "standard error")
    expect_equal(list(Path().glob("made-*")), [], "directories made")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        globals()[sys.argv[2]]()
