"""What C libraries and Go take from the kernel at their start, and how they load libraries."""

import os
import platform

from testbed.checks import Skip, call, expect, expect_equal, need
from testbed.run import DIVERGED
from testbed.sandbox import PROGRAMS, SOURCE, WORK

SOURCES = SOURCE / "tests/hosts"
SAME_DATA = "--set=diversity.layout=same-data"


def installed(bed, file):
    return bed.install(PROGRAMS / file.name, file.read_bytes(), 0o755)


def compiled(bed, compiler, source, *options):
    output = WORK / source.removesuffix(".c")
    call(need(compiler), "-O1", "-o", output, SOURCES / source, *options)
    return installed(bed, output)


def output_of(bed, program, *options):
    run = bed.start(program, *options)
    run.finish()
    return run.stdout()


def need_x86():
    if platform.machine() != "x86_64":
        raise Skip("it is written for x86-64")


def check_random_bytes(bed, program, *secrets):
    need_x86()
    outputs = {output_of(bed, [program, step]) for step in ("random", "random-by-scan")}
    expect_equal(len(outputs), 2, "the number of different values in two runs")
    for secret in secrets:
        bed.start([program, secret], SAME_DATA).finish(DIVERGED, ["divergence"])


def test_random_bytes_with_glibc(bed):
    check_random_bytes(bed, bed.build / "tests/hosts/runtime", "canary", "guard")


def test_random_bytes_with_static_glibc(bed):
    check_random_bytes(bed, compiled(bed, "gcc", "runtime.c", "-static"), "canary", "guard")


def test_random_bytes_with_musl(bed):
    check_random_bytes(bed, compiled(bed, "musl-gcc", "runtime.c"), "canary")


def test_random_bytes_with_static_musl(bed):
    check_random_bytes(bed, compiled(bed, "musl-gcc", "runtime.c", "-static"), "canary")


def test_go(bed):
    os.environ.update(GOCACHE=str(WORK / "cache"), GOPATH=str(WORK / "go"), GOPROXY="off")
    call(need("go"), "build", "-o", WORK / "hello", SOURCES / "hello.go")
    program = installed(bed, WORK / "hello")
    orders = [output_of(bed, [program]) for _ in range(3)]
    expect_equal(sorted(map(int, orders[0].split())), list(range(40)), "the numbers")
    expect(len(set(orders)) > 1, "every run walked the map in the same order")


def test_musl_is_replicated_and_patched(bed):
    """The file is one that only the leader's host has."""
    (WORK / "file").write_text("four\n")
    run = bed.start([compiled(bed, "musl-gcc", "runtime.c"), "stat", WORK / "file"])
    run.finish()
    expect_equal(run.stdout(), "5\n", "the size")
    expect(run.counter("calls.in_process") > 1900, "the calls did not stay in process")


def test_musl_libraries_lie_in_the_zone(bed):
    program = compiled(bed, "musl-gcc", "runtime.c")
    library = compiled(bed, "musl-gcc", "greeting.c", "-shared", "-fPIC")
    expect_equal(output_of(bed, [program, "call", library]),
                 call(program, "call", library).decode(), "the output")
    bed.start([program, "address", library], SAME_DATA).finish(DIVERGED, ["divergence"])


def test_deep_binding(bed):
    for binding in "lazy", "now":
        module = bed.build / f"tests/hosts/libdeep-{binding}.so"
        script = f"import ctypes, os; ctypes.CDLL('{module}', os.RTLD_DEEPBIND)"
        output = output_of(bed, ["/usr/bin/python3", "-IS", "-c", script])
        expect(output.startswith("/tmp/deep-"), f"the module printed {output!r}")


def test_low_mappings_are_random(bed):
    need_x86()
    program = ["sh", "-ec", "for run in 1 2 3 4; do $0 low; done",
               bed.build / "tests/hosts/runtime"]
    places = {int(word, 16) for word in output_of(bed, program, SAME_DATA).split()}
    expect(len(places) > 1 and max(places) < 1 << 31, f"the mappings lay at {places}")
