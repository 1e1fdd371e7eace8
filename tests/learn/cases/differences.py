"""What is switched on for a divergence, and above all what is not."""

import re
import shutil

from testbed.checks import call, expect, expect_equal, expect_in
from testbed.run import DIVERGED
from testbed.sandbox import PROGRAMS, WORK

from .common import POLICY, comments, learn, learn_anew, settings, subject

LOG = WORK / "program.log"


def test_one_after_another(bed):
    program = subject(bed, "print", LOG, "seek", WORK / "data")
    run = learn(bed, program, "-o", POLICY)
    expect_equal(settings(bed), ["level = none", f"unchecked = {LOG}"], "the settings")
    for part in "was unchecked", "learn again with --merge", "cannot know that this is benign":
        expect_in(part, run.stderr(), "the messages")
    report = re.search(r"see: dmvx (log show \S+ \S+)", run.stderr())[1].split()
    expect_in(LOG, call(bed.build / "bin/dmvx", *report).decode(), "the report that was kept")
    bed.start(program, "--policy", POLICY).finish(DIVERGED, ["divergence"])

    learn(bed, program, "-o", POLICY, "--merge")
    expect_in("layout = congruent", POLICY.read_text(), "the policy")
    learn(bed, program, "-o", POLICY, "--merge")
    expect_equal(settings(bed), ["layout = congruent", "layout = same-data", "level = none",
                                 f"unchecked = {LOG}"], "the settings")
    bed.start(program, "--policy", POLICY).finish()


def test_a_helper_alone_gets_same_data(bed):
    helper = subject(bed, "seek", WORK / "data")
    program = ["sh", "-c", '"$@"; :', "sh", *helper]
    learn(bed, program, "-o", POLICY)
    expect_equal(settings(bed), ["level = none", f"same-data-programs = {helper[0]}"], "settings")
    bed.start(program, "--policy", POLICY).finish()


def test_a_server_below_a_wrapper_is_no_helper(bed):
    learn(bed, ["sh", "-c", '"$@"; :', "sh", *subject(bed, "listen", "-", "seek", WORK / "data")],
          "-o", POLICY)
    expect_equal(settings(bed), ["layout = congruent", "level = none"], "the settings")


def test_a_seeded_reply(bed):
    expect_equal(learn_anew(bed, "challenge", "-"), ["layout = congruent", "level = none"],
                 "the settings")
    bed.start(subject(bed, "challenge", "-"), "--policy", POLICY).finish()


def test_a_shipped_policy_saves_a_run(bed):
    program = shutil.copy(subject(bed)[0], PROGRAMS / "redis-server")
    learn(bed, [program, "challenge", "-"], "-o", POLICY)
    expect_equal(settings(bed), ["layout = same-data", "level = none"], "the settings")


def test_stray_bytes_get_congruent_at_most(bed):
    program = subject(bed, "dump-middle", LOG)
    learn(bed, program, "-o", POLICY)
    learn(bed, program, "-o", POLICY, "--merge", status=DIVERGED)
    expect_equal(settings(bed), ["layout = congruent", "level = none"], "the settings")


def test_standard_error(bed):
    expect_equal(learn_anew(bed, "print", "stderr"), ["level = none", "unchecked = /dev/stderr"],
                 "the settings")
    bed.start(subject(bed, "print", "stderr"), "--policy", POLICY).finish()


def test_a_pointer_in_its_own_file(bed):
    steps = "dump", WORK / "cache", "read", WORK / "cache"
    expect_equal(learn_anew(bed, *steps), ["level = none", "own = mirror"], "the settings")
    bed.start(subject(bed, *steps), "--policy", POLICY).finish()


def test_a_pointer_in_a_mapped_file(bed):
    lock = WORK / "lock"
    expect_equal(learn_anew(bed, "store", lock), ["level = none", f"mirror = {lock}"], "settings")
    bed.start(subject(bed, "store", lock), "--policy", POLICY).finish()


def test_a_file_that_is_removed_later(bed):
    steps = "print-code", LOG, "remove", LOG
    expect_equal(learn_anew(bed, *steps), ["level = none", f"unchecked = {LOG}"], "the settings")
    bed.start(subject(bed, *steps), "--policy", POLICY).finish()


def test_a_folder_that_is_removed_later(bed):
    folder = WORK / "scratch"
    folder.mkdir()
    steps = "print-code", folder / "1", "remove", folder / "1", "remove", folder
    expect_equal(learn_anew(bed, *steps), ["level = none", f"unchecked = {folder}"], "settings")


def test_a_device_is_never_unchecked(bed):
    expect_equal(learn_anew(bed, "print", "/dev/null"), ["layout = same-data", "level = none"],
                 "the settings")


def test_same_data_is_not_enough(bed):
    program = subject(bed, "print-code", "/dev/null")
    learn(bed, program, "-o", POLICY)
    learn(bed, program, "-o", POLICY, "--merge", status=DIVERGED)
    expect_in("same-data already", comments(), "the policy")


def test_nothing_for_what_may_be_a_bug(bed):
    for steps, reason in ((["print", "socket"], "on a socket"), (["dump", LOG], "not text"),
                          (["dump-middle", "socket"], "on a socket"),
                          (["crash-follower", "-"], "crashed"),
                          (["print", LOG, "crash", "-"], "crashed"),
                          (["unmap", "-"], "does not look like a harmless"),
                          (["print", WORK / "a,b"], "cannot hold the name")):
        expect_equal(learn_anew(bed, *steps, status=DIVERGED), ["level = none"], str(steps))
        expect_in(reason, comments(), "the policy")


def test_shared_memory_gets_a_comment(bed):
    expect_equal(learn_anew(bed, "fork", "shared"), ["level = none"], "the settings")
    expect_in("take turns", comments(), "the policy")
    before = POLICY.read_text()
    learn(bed, subject(bed, "fork", "shared"), "-o", POLICY, "--merge")
    expect_equal(POLICY.read_text(), before, "the policy after the same run")
    learn_anew(bed, "fork", "private")
    expect("take turns" not in comments(), "processes that share nothing are said to take turns")
