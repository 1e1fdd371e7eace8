"""Held output, as seen from outside: nothing leaves before a remote follower has produced it."""

import contextlib
import errno
import fcntl
import os
import select
import signal
import socket
import termios

from testbed.checks import PATIENCE, expect, expect_equal, expect_in
from testbed.clients import expect_page, wrk
from testbed.processes import kill
from testbed.run import DIVERGED, FOLLOWER_LOST, refusing
from testbed.sandbox import WORK
from testbed.servers import HTTP, lighttpd, nginx, publish

from .common import LARGE, SMALL

HELD = "--policy", "paranoid"
DATA = WORK / "data"
WRITES = {"write_small": 16, "write_100k": 100 << 10, "writev": 1001}
HIJACKS = "send_through_gate", "sendfile_through_gate", "forged_write", "changed_write"


def start_writer(bed, case, odd):
    """It writes to DATA, with another last byte in the odd variant."""
    (WORK / "pending").touch()
    return bed.start([bed.build / "tests/programs/divergence", case], *HELD,
                     prefix=["env", f"ODD_VARIANT={odd}"])


def expect_withheld(bed, written):
    for case, size in WRITES.items():
        start_writer(bed, case, "twin").finish()
        expect_equal(len(written()), size, f"bytes from {case} when the variants agree")
        for odd in "leader", "follower":
            start_writer(bed, case, odd).finish(DIVERGED, ["divergence"])
            expect_equal(written(), b"", f"bytes from {case} when the {odd} differs")


def test_file(bed):
    expect_withheld(bed, DATA.read_bytes)


def test_pipe(bed):
    os.mkfifo(DATA)
    with open(os.open(DATA, os.O_RDONLY | os.O_NONBLOCK), "rb", buffering=0) as pipe:
        fcntl.fcntl(pipe, fcntl.F_SETPIPE_SZ, max(WRITES.values()))
        expect_withheld(bed, pipe.readall)


def output_to(listener):
    port = listener.getsockname()[1]
    return ["bash", "-c", f'exec "$@" >/dev/tcp/127.0.0.1/{port}', "bash"]


def until_read(run):
    run.until(lambda: not any(fcntl.ioctl(run.process.stdin, termios.FIONREAD, bytes(4))),
              "cat to read its input")


@contextlib.contextmanager
def relay_without_follower(bed, *options):
    """A cat that writes to a socket. It has read "second" after its follower's host froze."""
    with run_with_client(bed, ["cat"], *options) as (run, client):
        client.settimeout(PATIENCE)
        run.tell("first")
        expect_equal(client.recv(100), b"first", "the first output")
        signal_follower(bed, signal.SIGSTOP)
        run.tell("second")
        until_read(run)
        yield run, client


def signal_follower(bed, number):
    """All of dmvx's processes there, which the variant cannot confirm anything without."""
    for process in bed.follower.processes():
        if not process.tracer:
            with contextlib.suppress(ProcessLookupError):
                kill(process.pid, number)


def test_killed_follower(bed):
    with relay_without_follower(bed, *HELD) as (run, client):
        signal_follower(bed, signal.SIGKILL)
        run.finish(FOLLOWER_LOST, ["follower-lost"])
        expect_equal(client.recv(100), b"", "output after the follower's death")


def test_killed_follower_and_continue(bed):
    options = *HELD, "--set", "failure.on-follower-loss=continue"
    with relay_without_follower(bed, *options) as (run, client):
        signal_follower(bed, signal.SIGKILL)
        expect_equal(client.recv(100), b"second", "output once unprotected")
        run.tell("third")
        expect_equal(client.recv(100), b"third", "output with no follower")
        run.end_input()
        run.finish(0, ["follower-lost"])


def test_resumed_follower(bed):
    with relay_without_follower(bed, *HELD) as (run, client):
        signal_follower(bed, signal.SIGCONT)
        expect_equal(client.recv(100), b"second", "output once confirmed")
        run.end_input()
        run.finish()


def received(client):
    """All that comes, and whether the connection is then reset rather than ended."""
    client.settimeout(PATIENCE)
    data = b""
    try:
        while more := client.recv(1 << 16):
            data += more
    except ConnectionResetError:
        return data, True
    return data, False


@contextlib.contextmanager
def run_with_client(bed, program, *options, prefix=()):
    """Its standard output is a connection."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.settimeout(PATIENCE)
        run = bed.start(program, *options, prefix=[*output_to(listener), *prefix])
        with listener.accept()[0] as client:
            yield run, client


def test_leader_goes_on(bed):
    with relay_without_follower(bed, *HELD) as (run, client):
        run.tell("third")
        until_read(run)
        expect(not select.select([client], [], [], 0)[0], "output left unconfirmed")
        signal_follower(bed, signal.SIGCONT)
        run.end_input()
        expect_equal(received(client), (b"secondthird", False), "output once confirmed")
        run.finish()


def test_hijacked_leader(bed):
    for case in HIJACKS:
        program = ["env", "-C", WORK, bed.build / "tests/programs/held", case]
        with run_with_client(bed, program, *HELD) as (run, client):
            run.finish(DIVERGED, ["divergence"])
            expect_equal(received(client)[0], b"first", f"the output of {case}")


def test_child_killed_alone(bed):
    """Its follower passes over the rest of its stream, which is no confirmation."""
    program = """import os
if not os.fork():
    os.write(1, b"first")
    os.write(1, b" %d" % id(os))
    os._exit(0)
os.wait()
os.write(1, b" last")"""
    with run_with_client(bed, ["/usr/bin/python3", "-c", program], *HELD,
                         "--set", "failure.on-divergence=recover") as (run, client):
        run.finish(0, ["divergence"])
        output = received(client)[0]
        expect(output in (b"first last", b" last"), f"the output was {output!r}")
        expect_equal([event["how"] for event in run.events("recovered")], ["process"], "recovery")


def test_stream_is_reset_at_a_lost_write(bed):
    """A filter stands in for the kernel's lasting shortage, and fails the second write."""
    program = "import os\nfor text in b'first', b'second', b'third': os.write(1, text)"
    with run_with_client(
            bed, ["/usr/bin/python3", "-c", program], *HELD, "--set", "failure.timeout=2s",
            prefix=refusing(bed.build, f"sendto:{errno.ENOBUFS}:2:0xffffffff:6")) as (run, client):
        expect_equal(received(client), (b"first", True), "the output")
        run.wait()
        run.expect_alarms()
        expect_in("could not be sent", run.notices(), "the notices")


def test_nginx_with_a_client_that_stops_reading(bed):
    """The others are served meanwhile, and it gets all of its page in the end."""
    pages = {name: publish(bed, name, size) for name, size in (("small", SMALL), ("big", 2 << 20))}
    bed.leader.call("sh", "-c", "echo 16384 >/proc/sys/net/ipv4/tcp_notsent_lowat")
    server = nginx(bed, extra="access_log off; sendfile off; output_buffers 1 4k;")
    run = server.start(bed, "--set", "monitor.output=held")
    with socket.create_connection((bed.leader.address, HTTP), PATIENCE) as idle:
        idle.sendall(b"GET /big HTTP/1.0\r\n\r\n")
        idle.recv(1, socket.MSG_PEEK)
        for _ in range(3):
            expect_page(bed, "small", pages["small"])
        expect_equal(received(idle)[0].partition(b"\r\n\r\n")[2], pages["big"], "the big page")
    run.stop()


def test_lighttpd(bed):
    pages = {name: publish(bed, name, size) for name, size in (("small", SMALL), ("large", LARGE))}
    run = lighttpd(bed).start(bed, "--set", "monitor.output=held")
    for name, data in pages.items():
        expect_page(bed, name, data)
    wrk(bed, "small", 1, close=True)
    run.stop()


def test_lighttpd_round_trips(bed):
    publish(bed, "small", SMALL)
    run = lighttpd(bed).start(bed, "--set", "monitor.output=held")
    requests = 0
    # Enough that those of the start count for little, however slow the machine.
    while requests < 5000:
        requests += wrk(bed, "small", 1, connections=50).requests
    run.stop()
    trips = run.counter("link.round_trips")
    expect(trips < requests, f"{trips} round trips for {requests} requests")
