"""A link that fails is replaced within the timeout, and the run never loses its protection."""

import contextlib
import re
import socket

from testbed.checks import call, expect_equal, expect_in
from testbed.follower import KEY, PORT
from testbed.processes import kill
from testbed.run import FOLLOWER_LOST

from .common import expect_echo, finish_echo, start_echo
from .relay import Switch
from .traffic import surviving

REPLACED = "a new one over TCP took its place"


@contextlib.contextmanager
def switched(bed, follower=None):
    address = (follower or bed.follower).address
    with contextlib.closing(Switch((address, PORT))) as switch:
        bed.link_options[bed.link_options.index(address)] = switch.address
        yield switch


def await_new_link(run):
    run.until(lambda: REPLACED in run.notices(), "a new link")


def test_resets_under_load(bed):
    """Each loses the bytes of 5 ms. With held output, no reply comes over a link that is dead."""
    with switched(bed) as switch, surviving(bed, "--set", "monitor.output=held") as traffic:
        switch.delay = 0.005
        for _ in range(10):
            switch.cut(on=True)
            traffic.expect_progress()
        expect_in(REPLACED, traffic.run.notices(), "the notices")


def test_new_daemon_and_new_key(bed):
    with switched(bed) as switch:
        run = start_echo(bed)
        bed.follower.stop_daemon()
        switch.cut(on=True)
        KEY.unlink()
        call(bed.build / "bin/dmvx", "keygen", KEY)
        bed.follower.write(KEY, KEY.read_bytes(), 0o600)
        expect_echo(run)
        bed.follower.start_daemon()
        finish_echo(run)
    bed.expect_nothing_left()


def test_connection_that_is_forgotten(bed):
    """It falls silent, as behind a router that has been restarted, but new ones pass."""
    with switched(bed) as switch:
        run = start_echo(bed, "--set", "failure.timeout=4s")
        switch.forget()
        await_new_link(run)
        finish_echo(run)
    bed.expect_nothing_left()


def test_follower_that_has_gone(bed):
    """Its host says so, and the timeout is not waited for."""
    with switched(bed) as switch:
        run = start_echo(bed, "--set", "failure.timeout=10m")
        switch.cut()
        kill(bed.follower.named("dmvx-connector").pid)
        switch.on = True
        run.finish(FOLLOWER_LOST, ["follower-lost"])
    bed.expect_nothing_left()


def door_of(follower):
    return re.search(r"@dmvx-door-(\w+)", follower.text("cat", "/proc/net/unix"))[1]


def test_knock_without_the_ticket(bed):
    """The door's name is no secret, and does not disturb a link that works."""
    run = start_echo(bed)
    with contextlib.ExitStack() as stack:
        for number in range(20):
            caller = stack.enter_context(socket.create_connection((bed.follower.address, PORT)))
            caller.sendall(b"dmvxback" + bytes.fromhex(door_of(bed.follower)) + b"?" * number)
        caller.settimeout(10)
        with contextlib.suppress(ConnectionResetError):
            while caller.recv(100):
                pass
        finish_echo(run)
    expect_equal(REPLACED in run.notices(), False, "whether the link was replaced")
    bed.expect_nothing_left()
