"""memcached with four threads."""

from testbed.checks import expect_in, need
from testbed.servers import MEMCACHED, memcached

from .common import soak, one_core_soak


def start(bed):
    return memcached(bed).start(bed)


def check_protocol(bed):
    output = bed.client.text(need("memccapable"), "-h", bed.leader.address, "-p", str(MEMCACHED),
                             "-t", "60", timeout=400)
    expect_in("All tests passed", output, "memccapable's report")


def check_parallel_clients(bed):
    for test in "set", "get":
        output = bed.client.text(need("memcslap"), f"--servers={bed.leader.address}:{MEMCACHED}",
                                 "--concurrency=8", "--execute-number=200", f"--test={test}",
                                 timeout=400)
        expect_in(" 1600 keys by", output, "memcslap's report")


def mixed_load(bed, run):
    check_protocol(bed)
    check_parallel_clients(bed)
    run.expect_alarms()


def test_memccapable(bed):
    run = start(bed)
    check_protocol(bed)
    run.stop()


def test_parallel_clients(bed):
    run = start(bed)
    check_parallel_clients(bed)
    run.stop()


def soak_mixed(bed):
    soak(bed, start, mixed_load)


def soak_mixed_on_one_core(bed):
    one_core_soak(bed, start, mixed_load)
