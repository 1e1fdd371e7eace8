"""A run that cannot be protected does not start."""

import errno
from pathlib import Path

from testbed.checks import call, expect, expect_equal, expect_in, need
from testbed.follower import KEY
from testbed.run import refusing
from testbed.sandbox import PROGRAMS, WORK

from .common import MARK, built, expect_refusal

TOUCH = ["touch", MARK]
# Its name starts with that of an allowed tree.
FORBIDDEN = Path(f"{PROGRAMS}-forbidden")


def install_touch(bed, folder):
    return bed.install(folder / "touch", Path(need("touch")).read_bytes(), 0o755)


def test_none_without_cause(bed):
    run = bed.start([install_touch(bed, PROGRAMS), MARK])
    run.finish()
    expect_equal(run.stderr(), "", "standard error")
    expect(MARK.exists(), "the program did not run")
    expect(not bed.follower.path(MARK).exists(), "the follower made the file too")


def test_wrong_key(bed):
    KEY.unlink()
    call(bed.build / "bin/dmvx", "keygen", KEY)
    expect_refusal(bed, bed.start(TOUCH), bed.follower.address, "key")


def test_unreachable_daemon(bed):
    bed.cut_link()
    expect_refusal(bed, bed.start(TOUCH, "--set", "failure.timeout=2s"), bed.follower.address)


def test_no_daemon(bed):
    bed.follower.stop_daemon()
    expect_refusal(bed, bed.start(TOUCH), bed.follower.address)


def test_one_of_two_daemons(bed):
    second = bed.add_follower()
    second.stop_daemon()
    expect_refusal(bed, bed.start(TOUCH), second.address)


def test_program_not_allowed(bed):
    program = install_touch(bed, FORBIDDEN)
    expect_refusal(bed, bed.start([program, MARK]), program, "--allow")


def test_program_behind_dots(bed):
    install_touch(bed, FORBIDDEN)
    expect_refusal(bed, bed.start([PROGRAMS / ".." / FORBIDDEN.name / "touch", MARK]), "--allow")


def test_program_behind_link(bed):
    program = install_touch(bed, FORBIDDEN)
    for host in bed.leader, bed.follower:
        host.path(PROGRAMS / "link").symlink_to(program)
    expect_refusal(bed, bed.start([PROGRAMS / "link", MARK]), "--allow")


def test_child_not_allowed(bed):
    program = install_touch(bed, FORBIDDEN)
    run = bed.start(["sh", "-c", f"{program} {MARK} || echo failed"])
    run.finish()
    expect_equal(run.stdout(), "failed\n", "the shell's output")
    expect_in(program, run.notices(), "the notices")
    expect(not MARK.exists(), "the child ran")


def test_preload_not_allowed(bed):
    library = bed.install(FORBIDDEN / "preload.so", built(bed, "libgreeting1.so").read_bytes())
    expect_refusal(bed, bed.start(TOUCH, prefix=["env", f"LD_PRELOAD={library}"]), library)


def test_bad_policy(bed):
    policy = WORK / "bad.policy"
    policy.write_text("[monitor]\nlevel = socket-wr\n")
    expect_refusal(bed, bed.start(TOUCH, "--policy", policy), "bad.policy:2", "socket-wr")


def test_ptrace_forbidden(bed):
    prefix = refusing(bed.build, f"ptrace:{errno.EPERM}")
    expect_refusal(bed, bed.start(TOUCH, prefix=prefix), "ptrace")


def test_only_what_the_run_wrote_stands_in(bed):
    """A forbidden program runs only once the follower's own variant has written its bytes."""
    program = install_touch(bed, FORBIDDEN)
    script = (f"dd if={program} of=/dev/null; {program} {MARK} || echo read; "
              f"dd if={program} of={WORK}/copy; {program} {MARK} && echo written")
    run = bed.start(["sh", "-c", script])
    run.finish()
    expect_equal(run.stdout(), "read\nwritten\n", "the shell's output")
