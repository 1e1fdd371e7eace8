"""Trying again does an attacker no good."""

import contextlib
import importlib
import os
import socket
import sys
from pathlib import Path

from testbed.checks import PATIENCE, expect, expect_equal
from testbed.sandbox import SOURCE, WORK

from .common import RECOVER, state

MARKER = WORK / "marker"


def send(port, request):
    reply = b""
    with socket.create_connection(("127.0.0.1", port), PATIENCE) as client:
        client.sendall(request)
        client.shutdown(socket.SHUT_WR)
        with contextlib.suppress(ConnectionResetError):
            reply = client.makefile("rb").read()
    return reply


def try_often(bed, table, attack, options, tries):
    """Each time, the attacker is told the addresses of that generation's leader."""
    program = bed.build / table.SERVER
    run = bed.start([program, attack.bug, MARKER, table.SECRET.decode()], *RECOVER, *options)
    bases = set()
    for earlier in range(tries + 1):
        port = int(run.until(lambda: run.stdout().split("\n")[earlier:-1], "the next port")[0])
        if earlier == tries:
            break
        leader = table.Leader(Path(program), state(bed)["pid"])
        bases.add(leader.base)
        expect_equal(send(port, attack.trigger(leader)), b"", "what reached the client")
    expect(not MARKER.exists(), "the attack worked")
    expect_equal(len(bases), tries, "different layouts")
    expect_equal(send(port, attack.plain), table.GREETING, "the reply to a plain request")
    run.finish(0, ["divergence"] * tries)


def soak_prevented_at_the_hundredth_try(bed):
    sys.path.append(str(SOURCE / "tests/bugs"))
    table = importlib.import_module("check")
    for name, attack in table.ATTACKS.items():
        for column, options in table.OPTIONS.items():
            if table.documented(name, column) == "prevented":
                print(name, column, flush=True)
                try_often(bed, table, attack, options,
                          int(os.environ.get("DMVX_SOAK_REPEATS", 100)))
