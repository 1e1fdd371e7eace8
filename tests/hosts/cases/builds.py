"""Hosts whose code differs are told apart from attacks."""

from testbed.checks import expect_equal, expect_in
from testbed.sandbox import PROGRAMS

from .common import built, expect_refusal

BUILD_IDS = "1" * 40, "2" * 40


def replace_on_follower(bed, name, other):
    bed.follower.call("mount", "-n", "--bind", built(bed, other), built(bed, name))


def greet(bed, *options):
    run = bed.start([built(bed, "greet1")], *options)
    run.end_input()
    return run


def expect_greeting(run):
    run.finish()
    expect_equal(run.stdout(), "hello\n", "the output")


def test_program_differs(bed):
    replace_on_follower(bed, "greet1", "greet2")
    expect_refusal(bed, greet(bed), built(bed, "greet1"))


def test_library_differs(bed):
    replace_on_follower(bed, "libgreeting1.so", "libgreeting2.so")
    expect_refusal(bed, greet(bed), built(bed, "libgreeting1.so"))


def test_any(bed):
    replace_on_follower(bed, "libgreeting1.so", "libgreeting2.so")
    expect_greeting(greet(bed, "--set", "diversity.builds=any"))


def test_follower_exec(bed):
    other = built(bed, "greet2")
    run = bed.start([built(bed, "greet1")], "--follower-exec", other)
    run.until(run.stdout, "the greeting")
    (variant,) = bed.follower.variants()
    expect_equal(bed.leader.text("readlink", f"/proc/{variant.pid}/exe").strip(), str(other),
                 "the follower's program")
    run.end_input()
    expect_greeting(run)


def test_library_replaced_then_loaded(bed):
    first, second = (built(bed, f"libgreeting{build}.so").read_bytes() for build in (1, 2))
    kept, replaced = (bed.install(PROGRAMS / name, first) for name in ("kept.so", "replaced.so"))
    run = bed.start([built(bed, "greet1")])
    run.until(run.stdout, "the greeting")
    bed.follower.write(replaced, second)
    run.tell(f"{replaced}\n{kept}\n")
    run.end_input()
    run.finish()
    expect_equal(run.stdout(), "hello\nnot loaded\nloaded\n", "the output")
    for part in replaced, *BUILD_IDS:
        expect_in(part, run.notices(), "the notices")


def test_library_missing_then_loaded(bed):
    library = bed.install(PROGRAMS / "only.so", built(bed, "libgreeting1.so").read_bytes())
    run = bed.start([built(bed, "greet1")])
    run.until(run.stdout, "the greeting")
    bed.follower.path(library).unlink()
    run.tell(f"{library}\n")
    run.end_input()
    expect_equal(run.wait(), 87, "the status")
    expect_in(library, run.stderr(), "standard error")
