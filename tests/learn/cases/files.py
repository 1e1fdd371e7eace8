"""The command line, the output file and --merge: nothing is ever lost."""

from pathlib import Path

from testbed.checks import call, expect, expect_equal, expect_in
from testbed.sandbox import WORK

from .common import POLICY, SITE, learn, make, settings, start, subject

MIB = 1 << 20
BY_HAND = b"\xef\xbb\xbf# Mine.\r\ninclude = base.policy\r\n[calls]\r\ndeny = ptrace # no break"


def test_refusals_come_before_the_run(bed):
    Path("mine").write_text("# Mine.\n")
    Path("broken").write_text("[monitor]\nlevel = bsae\n")
    for options, status, error in (
            (["--merge"], 2, "--merge needs -o"), (["--frob"], 2, "usage: "),
            (["-o", "a", "-o", "b"], 2, "usage: "), (["-o", ""], 2, "usage: "),
            (["-o", "mine"], 1, "exists; extend it with --merge"),
            (["-o", "absent", "--merge"], 1, "leave out --merge"),
            (["-o", "broken", "--merge"], 1, "broken:2: unknown level"),
            (["-o", "absent/policy"], 1, "cannot write"), (["-o", "mine/a"], 1, "cannot write"),
            (["-o", "/dev/null"], 1, "not a regular file")):
        expect_in(error, learn(bed, ["touch", "ran"], *options, status=status).stderr(), "stderr")
    run = learn(bed, ["touch", "ran"], status=1, prefix=["env", "TMPDIR=/run/absent"])
    expect_in("set TMPDIR", run.stderr(), "stderr")
    expect(not Path("ran").exists(), "the program ran")
    expect_equal(Path("mine").read_text(), "# Mine.\n", "the file")
    expect_in("usage: ", learn(bed, [], status=2).stderr(), "stderr")
    expect_in("Usage: dmvx policy learn", learn(bed, [], "--help").stdout(), "the help")


def test_standard_output_holds_only_the_policy(bed):
    program = WORK / "odd\n\x1b[2Jname"
    program.symlink_to("/bin/sh")
    run = learn(bed, [program, "-c", 'echo "$0 $1"; exit 3', "--help", "s3cret"])
    POLICY.write_text(run.stdout())
    expect_equal(len(settings(bed)), 1, "the number of settings")
    expect("s3cret" not in run.stdout(), "an argument reached the policy")
    expect("\x1b" not in run.stdout() + run.stderr(), "the name was not escaped")
    for part in "--help s3cret\n", "exited with 3":
        expect_in(part, run.stderr(), "stderr")
    expect_equal(list(Path("/tmp").glob("dmvx-learn-*")), [], "what is left behind")


def test_a_program_that_does_not_start(bed):
    make(WORK / "junk").chmod(0o755)
    for program in "absent", WORK / "junk":
        expect_in("nothing was learned", learn(bed, [program], "-o", POLICY, status=1).stderr(),
                  "stderr")
        expect(not POLICY.exists(), "a policy was written")


def test_merge_keeps_everything(bed):
    Path("base.policy").write_text(f"[monitor]\nlevel = base\n[files]\nlocal = {SITE}/old\n")
    real = WORK / "real"
    real.write_bytes(BY_HAND)
    real.chmod(0o640)
    # Also the name of a shipped policy.
    Path("nginx").symlink_to(real)
    program = subject(bed, "read", make(SITE / "old/a", MIB), "read", make(SITE / "new/a", MIB),
                      "times", "200", "socket", "rw")
    run = learn(bed, program, "--merge", "-o", "nginx")
    expect_in("socket-rw, up from base", run.stderr(), "stderr")
    merged = real.read_bytes()
    expect(merged.startswith(BY_HAND) and real.stat().st_mode & 0o777 == 0o640, "the file changed")
    POLICY.write_bytes(merged[len(BY_HAND):])
    expect_equal(settings(bed), ["level = socket-rw", f"local = {SITE}/new"], "what was added")
    explained = call(bed.build / "bin/dmvx", "policy", "explain", real).decode()
    for part in "calls.deny", "monitor.level = socket-rw":
        expect_in(part, explained, "the merged policy")

    for again in program, ["true"]:
        expect_in("already has", learn(bed, again, "--merge", "-o", "nginx").stderr(), "stderr")
        expect_equal(real.read_bytes(), merged, "the policy after a run that needs no more")


def test_an_empty_file_is_used(bed):
    POLICY.touch()
    learn(bed, ["true"], "-o", POLICY)
    expect_equal(settings(bed), ["level = none"], "the settings")


def expect_rescue(bed, file, meanwhile, error, *options):
    """The file is as it was when the run ended, and the result is on standard output."""
    run = start(bed, subject(bed, "times", "200", "id", "-", "times", "1", "read", "/dev/stdin"),
                "-o", file, *options)
    run.until(lambda: "watching" in run.stderr() and bed.leader.variants(), "the run to start")
    meanwhile()
    before = file.read_bytes() if file.exists() else None
    run.end_input()
    expect_equal(run.wait(), 1, "the status")
    expect_equal(file.read_bytes() if file.exists() else None, before, "the file")
    expect_in(error, run.stderr(), "stderr")
    expect_in("dmvx policy learn", run.stdout(), "what was learned")


def test_a_file_that_changes_during_the_run(bed):
    expect_rescue(bed, POLICY, lambda: POLICY.write_text("# Mine.\n"), "exists")
    expect_rescue(bed, POLICY, lambda: POLICY.write_text("half an edit"), "expected", "--merge")


def test_a_merge_beyond_the_size_limit(bed):
    POLICY.write_text("[monitor]\nlevel = none\n" + "#\n" * (MIB // 2 - 20))
    expect_rescue(bed, POLICY, lambda: None, "larger than the limit", "--merge")


def test_a_full_disk(bed):
    disk = WORK / "disk"
    disk.mkdir()
    call("mount", "-n", "-t", "tmpfs", "-o", "nr_blocks=1", "tmpfs", disk)
    # The addition's first bytes fit, and the rest does not.
    (disk / "old").write_text("[monitor]\nlevel = none\n" + "#\n" * 2000)
    expect_rescue(bed, disk / "old", lambda: None, "No space left", "--merge")
    expect_rescue(bed, disk / "new", lambda: None, "No space left")
