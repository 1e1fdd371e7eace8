#!/usr/bin/python3
"""stopping.py BUILD FUNCTION: the leader stops before the follower explains what it found."""

import fcntl
import os
import shutil
import signal
from pathlib import Path

from serving import SERVER, Server, functions_in, main
from testbed.checks import expect, expect_equal, until


def leak_and_stall(*options):
    """Returns the server, and a descriptor that holds up the follower's search for symbols.

    Symbols are looked for under the name in /proc/PID/maps. Whoever opens a file that is under a
    lease waits until that is given up.
    """
    server = Server("loop", "--follower-exec", shutil.copy(SERVER, Path.cwd() / "copy"), *options)
    client = server.connect().ask()
    os.unlink("copy")
    lease = os.open(shutil.copy(SERVER, "copy (deleted)"), os.O_RDONLY)
    signal.signal(signal.SIGIO, signal.SIG_IGN)
    fcntl.fcntl(lease, fcntl.F_SETLEASE, fcntl.F_WRLCK)
    client.send("leak")
    until(lambda: fcntl.fcntl(lease, fcntl.F_GETLEASE) != fcntl.F_WRLCK, "the follower to look")
    return server, lease


def test_stop_first():
    server, lease = leak_and_stall("--set", "failure.timeout=5m")
    status = Path(f"/proc/{server.pid}/status")
    until(lambda: "tracing stop" in status.read_text(), "the leader to be stopped", 20)
    server.expect_alarms()
    os.close(lease)
    follower = server.divergence()["variants"][1]
    expect("leak" in functions_in(follower), "no leak()")


def test_never_explained():
    """Even where a lost follower would not end the run."""
    server, lease = leak_and_stall("--set", "failure.timeout=3s",
                                   "--set", "failure.on-follower-loss=continue")
    event = server.divergence()
    os.close(lease)
    expect_equal(event["cause"]["code"], "leaked-pointer", "the cause")
    expect_equal(event["variants"][1]["backtrace"], [], "the follower's backtrace")


if __name__ == "__main__":
    main(globals())
