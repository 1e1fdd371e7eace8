"""Where data and code lie under each diversity.layout, with a remote follower."""

from functools import reduce

from testbed.checks import expect, expect_equal, need
from testbed.run import DIVERGED, refusing
from testbed.sandbox import WORK

SAME_DATA = "--set=diversity.layout=same-data"
CONGRUENT = "--set=diversity.layout=congruent"
# A random bit stays the same through them once in 2^31 times.
EXECS = 32


def addresses(bed, what, count=1):
    return [bed.build / "tests/hosts/addresses", what, count]


def lines_of(bed, program, *options, prefix=()):
    run = bed.start(program, *options, prefix=prefix)
    run.finish()
    return [[int(word, 16) for word in line.split()] for line in run.stdout().splitlines()]


def expect_random(what, values, low, high):
    varying = reduce(int.__or__, (value ^ values[0] for value in values))
    expect_equal([bit for bit in range(low, high) if not varying >> bit & 1], [],
                 f"the bits of {what} that never changed")


def expect_native_entropy(lines):
    """These are the bits that Linux randomises on x86-64."""
    expect_equal(len(lines), EXECS, "the number of lines")
    frame, argument, heap, *mappings = zip(*lines)
    expect_random("the stack pointer", frame, 4, 34)
    expect_random("an argument", argument, 12, 34)
    for values in heap, *mappings:
        expect_random("the heap or a mapping", values, 12, 40)
    for values in frame, heap:
        expect_random("a distance", [a - b for a, b in zip(mappings[0], values)], 12, 40)


def test_same_data_is_random_at_each_exec(bed):
    expect_native_entropy(lines_of(bed, addresses(bed, "data", EXECS), SAME_DATA))


def test_same_data_is_random_in_each_run(bed):
    first, second = (lines_of(bed, addresses(bed, "data"), SAME_DATA, *options)[0]
                     for options in ([], ["--policy=paranoid", "--follower=local"]))
    expect(all(a != b for a, b in zip(first, second)), f"both runs had one of {first}")


def test_disjoint_is_random_without_the_kernel(bed):
    program = ["sh", "-c", f'exec "$@" >{WORK}/out', "sh", *addresses(bed, "data", EXECS)]
    lines_of(bed, program, f"--set=files.unchecked={WORK}/out", prefix=[need("setarch"), "-R"])
    expect_native_entropy([[int(word, 16) for word in line.split()]
                           for line in (WORK / "out").read_text().splitlines()])


def test_code_is_as_random_as_natively(bed):
    program = ["sh", "-c", f'exec "$@" >{WORK}/out', "sh", *addresses(bed, "code", EXECS)]
    lines_of(bed, program, SAME_DATA, f"--set=files.unchecked={WORK}/out")
    words = [int(word, 16) for word in (WORK / "out").read_text().split()]
    entries, loaders = words[::2], words[1::2]
    expect_random("the executable", entries, 12, 40)
    expect_random("the loader", loaders, 12, 40)
    expect_random("their distance", [abs(a - b) for a, b in zip(entries, loaders)], 12, 38)


def test_where_the_kernel_cannot_be_steered(bed):
    no_personality = refusing(bed.build, "personality:1:0:0xffffffff:0x40000")
    for prefix in ([need("prlimit"), "--stack=8388608"], no_personality,
                   [need("prlimit"), "--stack=unlimited", *no_personality]):
        first, second = lines_of(bed, addresses(bed, "data", 2), SAME_DATA, prefix=prefix)
        expect(all(a != b for a, b in zip(first, second)), f"both images had one of {first}")


def test_steering_leaves_no_trace(bed):
    """The limit and the personality are read after an exec that failed, and after one that ran."""
    look = "ulimit -s; cat /proc/$$/personality; tr '\\0' ' ' </proc/$$/cmdline"
    too_long = "/bin/true $(yes $(printf %01000d 0) | head -300) 2>/dev/null; echo $?"
    script = f"shopt -s execfail; {look}; exec /missing 2>/dev/null; {look}; {too_long}"
    runs = [bed.start(["bash", "-c", script], SAME_DATA, protected=protected,
                      prefix=[need("prlimit"), "--stack=1048576:"]) for protected in (False, True)]
    for run in runs:
        run.finish()
    expect(runs[0].stdout().endswith("126\n"), "natively the arguments are not too long")
    expect_equal(runs[1].stdout(), runs[0].stdout(), "the output")


def test_congruent_agrees_on_offsets_alone(bed):
    first, second = lines_of(bed, addresses(bed, "offsets", 2), CONGRUENT, "--follower=local")
    expect(first != second, "two images had the same offsets")
    for what, options in ("offsets", []), ("data", [CONGRUENT]), ("code", [CONGRUENT]):
        bed.start(addresses(bed, what), *options).finish(DIVERGED, ["divergence"])


def test_mktemp_has_same_data_by_default(bed):
    program = ["sh", "-ec", f"cd {WORK}; mktemp a.XXXXXXXX; mktemp -d -p . b.XXXXXXXX"]
    bed.start(program).finish()
    expect_equal(len([*WORK.glob("[ab].*")]), 2, "the number of names made")


def test_same_data_programs_reach_no_further(bed):
    program, shell = addresses(bed, "data", 12), need("perl")
    listed = "--set=diversity.same-data-programs="
    bed.start([shell, "-e", "exec @ARGV", *program], f"{listed}{program[0]}").finish()
    for options in [f"{listed}{shell}"], [f"{listed}{program[0]}", listed]:
        run = bed.start([shell, "-e", "exec @ARGV", *program], *options)
        run.finish(DIVERGED, ["divergence"])
