"""memcached with four threads."""

import socket
from dataclasses import replace

from testbed.checks import PATIENCE, expect, expect_equal, expect_in, need
from testbed.sandbox import WORK
from testbed.servers import MEMCACHED, memcached, page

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


def start_with_extstore(bed):
    """It moves a large value to its file as soon as it can."""
    server = memcached(bed)
    options = f"ext_page_size=8,ext_wbuf_size=2,ext_item_age=0,ext_path={WORK}/extstore:64M"
    return replace(server, command=[*server.command, "-m", "16", "-o", options]).start(bed)


def check_large_values(bed, run):
    """Those over 512 KiB are stored in chunks."""
    values = [page(size, seed) for size in (2000, 60000, 700000) for seed in range(10)]
    with socket.create_connection((bed.leader.address, MEMCACHED), PATIENCE) as client:
        replies = client.makefile("rb")

        def counter(name):
            client.sendall(b"stats\r\n")
            return int(dict(line.split()[1:3] for line in iter(replies.readline, b"END\r\n"))[name])

        for key, value in enumerate(values):
            client.sendall(b"set %d 0 0 %d\r\n%s\r\n" % (key, len(value), value))
            expect_equal(replies.readline(), b"STORED\r\n", "the reply")
        run.until(lambda: counter(b"extstore_bytes_written") > 4 << 20, "values to reach the file")
        for key, value in enumerate(values):
            client.sendall(b"get %d\r\n" % key)
            wanted = b"VALUE %d 0 %d\r\n%s\r\nEND\r\n" % (key, len(value), value)
            expect_equal(replies.read(len(wanted)), wanted, "the value")
        expect(counter(b"get_extstore"), "no value was read from the file")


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


def test_extstore(bed):
    run = start_with_extstore(bed)
    check_large_values(bed, run)
    run.stop()


def soak_extstore(bed):
    soak(bed, start_with_extstore, check_large_values)


def soak_mixed(bed):
    soak(bed, start, mixed_load)


def soak_mixed_on_one_core(bed):
    one_core_soak(bed, start, mixed_load)
