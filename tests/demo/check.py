#!/usr/bin/python3
"""check.py BUILD async|held: the demo's server serves a request, and is stopped at a leak."""

import contextlib
import socket
import sys
import tempfile
from pathlib import Path

from testbed.checks import PATIENCE, expect_equal, expect_in
from testbed.run import DIVERGED, Run

MOTTO = b"Two heads are better than one.\r\n"


def get(port, length):
    with socket.create_connection(("127.0.0.1", port), PATIENCE) as connection:
        connection.sendall(b"GET /%d HTTP/1.0\r\n\r\n" % length)
        reply = b""
        with contextlib.suppress(ConnectionResetError):
            while part := connection.recv(4096):
                reply += part
        return reply


def check(run, held):
    run.until(lambda: run.stdout().endswith("\n"), "the server's address")
    port = int(run.stdout().rpartition(":")[2])
    expect_equal(get(port, len(MOTTO)).partition(b"\r\n\r\n")[2], MOTTO, "the plain reply")
    run.expect_alarms()

    reply = get(port, len(MOTTO) + 8)
    run.finish(DIVERGED, ["divergence"])
    if held:
        expect_equal(reply, b"", "what reached the client")
    expect_equal(run.events("divergence")[0]["took_effect"], not held, "whether it took effect")
    expect_equal(run.events("divergence")[0]["kind"], "data", "the kind of divergence")
    expect_equal(len(run.stderr().splitlines()), 1, "lines on standard error")
    for part in "sendto", "motto-server":
        expect_in(part, run.show(), "the report")


def main(build, held):
    with tempfile.TemporaryDirectory() as folder:
        run = Run(build, Path(folder), [build / "tests/demo/motto-server"],
                  ["--policy", "paranoid"] if held else [])
        try:
            check(run, held)
        except Exception:
            print(run.report())
            raise
        finally:
            run.process.kill()


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2] == "held")
