"""Starting from another policy, and following on another host."""

from testbed.checks import expect, expect_equal, expect_in
from testbed.sandbox import WORK

from .common import POLICY, learn, subject

LOG = WORK / "program.log"


def lines():
    return [line for line in POLICY.read_text().splitlines() if line and line[0] not in "#["]


def test_a_shipped_policy_is_included(bed):
    program = subject(bed, "seek", WORK / "data", "print-code", LOG)
    learn(bed, program, "--policy", "mariadb", "-o", POLICY)
    expect_equal(lines(), ["include = mariadb", f"unchecked = {LOG}"], "the policy")
    bed.start(program, "--policy", POLICY).finish()


def test_a_file_is_included_from_anywhere(bed):
    (WORK / "sites").mkdir()
    (WORK / "sites/base").write_text("[monitor]\nlevel = base\n")
    learn(bed, ["true"], "--policy", "sites/base", "-o", POLICY)
    expect_equal(lines(), [f"include = {WORK}/sites/base"], "the policy")


def test_refusals_come_before_the_run(bed):
    (WORK / "a,b").write_text("")
    for options, status, words in ((["--policy", "ngnix"], 1, 'did you mean "nginx"'),
                                   (["--policy", "./a,b"], 1, "cannot include"),
                                   (["--policy", "nginx", "--merge", "-o", POLICY], 2, "leave out"),
                                   (["--follower", "192.0.2.2"], 1, "needs --key")):
        expect_in(words, learn(bed, ["touch", LOG], *options, status=status).stderr(), "stderr")
        expect(not LOG.exists(), "the program ran")


def test_a_remote_follower(bed):
    follower = bed.add_follower()
    learn(bed, subject(bed, "print", LOG), *bed.link_options, "-o", POLICY)
    expect_equal(lines(), ["level = none", f"unchecked = {LOG}"], "the policy")
    expect_in("learn-subject", follower.report(), "the follower's log")
