"""Stock programs that pass their addresses among their own processes."""

import os
import subprocess

from testbed.checks import PATIENCE, expect_equal
from testbed.run import DIVERGED
from testbed.sandbox import WORK

PYTHON = "/usr/bin/python3", "-B", "-c"

# A pool waits for its children in the order of a set that hashes their addresses. Whole addresses
# still differ under this layout.
CONGRUENT = "--set=diversity.layout=congruent"

POOL = """
import multiprocessing, sys
def address(number):
    return number * number, id(sys), hex(id(sys))
with multiprocessing.Pool(8) as pool:
    results = pool.map(address, range(20), 1)
assert all(result[1:] == address(0)[1:] for result in results)
print(sum(result[0] for result in results))
if sys.argv[1:]:
    print(results[0][2])
"""

QUEUES = """
import multiprocessing
def work(queue, pipe):
    queue.put(id(object()) > 0)
    pipe.send(repr(object()))
ours, theirs = multiprocessing.Pipe()
queue = multiprocessing.Queue()
child = multiprocessing.get_context("fork").Process(target=work, args=(queue, theirs))
child.start()
print(queue.get(), ours.recv()[:20])
child.join()
"""


def test_multiprocessing(bed):
    run = bed.start([*PYTHON, POOL], CONGRUENT)
    run.finish()
    expect_equal(run.stdout(), "2470\n", "the sum")
    run = bed.start([*PYTHON, QUEUES])
    run.finish()
    expect_equal(run.stdout(), "True <object object at 0x\n", "the messages")


def test_multiprocessing_leak(bed):
    bed.start([*PYTHON, POOL, "leak"], CONGRUENT).finish(DIVERGED, ["divergence"])


def test_shell_pipeline(bed):
    run = bed.start(["sh", "-c", r"perl -e 'print \1' | cat | cut -c1-9"])
    run.finish()
    expect_equal(run.stdout(), "SCALAR(0x\n", "the output")
    bed.start(["sh", "-c", r"perl -e 'print \1' | cat | cat"]).finish(DIVERGED, ["divergence"])


def test_inherited_pipe(bed):
    reader, writer = os.pipe()
    status = subprocess.run([bed.build / "bin/dmvx-run", "--log", WORK / "log", "--", "perl", "-e",
                             r"print \1"], stdin=reader, stdout=writer, timeout=PATIENCE).returncode
    expect_equal(status, DIVERGED, "the status")


def test_replay(bed):
    recording = WORK / "recording"
    bed.start(["sh", "-c", r"perl -e 'print \1' | cat | cut -c1-9"], "--record", recording).finish()
    bed.leader.call(bed.build / "bin/dmvx", "replay", recording)


def test_recovery(bed):
    """A child sends its address and is killed alone. The reader's later leak is still caught."""
    child = rf"syswrite STDOUT, \1; mkdir '{WORK}/made' . \1"
    script = 'perl -e "$0" | (read -r text; mkdir "/run/$text"); echo on'
    run = bed.start(["bash", "-c", script, child], "--set", "failure.on-divergence=recover")
    run.finish(0, ["divergence", "divergence"])
    expect_equal(run.stdout(), "on\n", "the output")
    expect_equal([event["how"] for event in run.events("recovered")], ["process", "process"],
                 "the recoveries")
