"""Limits that dmvx-run inherits are the program's, and what libc expects needs no notice."""

from testbed.checks import expect, expect_equal, need


def test_soft_limits_bind_the_program(bed):
    script = "ulimit -v; ulimit -f; dd if=/dev/zero of=/dev/null bs=300M count=1 || echo bound"
    run = bed.start(["sh", "-c", script],
                    prefix=[need("prlimit"), f"--as={200 << 20}:", f"--fsize={1 << 20}:"])
    run.finish()
    expect_equal(run.stdout(), "204800\n2048\nbound\n", "the output")


def test_no_notice_for_what_libc_expects(bed):
    run = bed.start(["awk", "BEGIN { system(\"true\") }"])
    run.finish()
    for call in "rseq", "clone3":
        expect(call not in run.notices(), f"{call} has a notice")
