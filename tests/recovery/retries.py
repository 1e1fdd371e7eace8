"""Repeats the attacks of docs/attacks.md against a server that recovers from each."""

import contextlib
import importlib
import json
import os
import re
import socket
import sys

from testbed.checks import PATIENCE, expect, expect_equal
from testbed.sandbox import SOURCE, WORK

sys.path.append(str(SOURCE / "tests/bugs"))
table = importlib.import_module("check")

RECOVER = "--set", "failure.on-divergence=recover", "--set", "failure.recoveries=0"
MARKER = WORK / "marker"


def send(port, request):
    reply = b""
    with socket.create_connection(("127.0.0.1", port), PATIENCE) as client:
        client.sendall(request)
        client.shutdown(socket.SHUT_WR)
        with contextlib.suppress(ConnectionResetError):
            reply = client.makefile("rb").read()
    return reply


def leaders_pid(run):
    starts = (line for line in run.read("log").splitlines() if '"event":"start"' in line)
    return json.loads(list(starts)[-1])["pid"]


def try_often(bed, attack, options, tries):
    """Each time, the attacker is told the addresses of that generation's leader."""
    program = bed.build / table.SERVER
    run = bed.start([program, attack.bug, MARKER, table.SECRET.decode()], *RECOVER, *options)
    bases = set()
    for earlier in range(tries + 1):
        port = int(run.until(lambda: run.stdout().split("\n")[earlier:-1], "the next port")[0])
        if earlier == tries:
            break
        leader = table.Leader(program, leaders_pid(run))
        bases.add(leader.base)
        expect_equal(send(port, attack.trigger(leader)), b"", "what reached the client")
    expect(not MARKER.exists(), "the attack worked")
    expect_equal(len(bases), tries, "different layouts")
    expect_equal(send(port, attack.plain), table.GREETING, "the reply to a plain request")
    run.finish(0, ["divergence"] * tries)


def try_column(bed, column, options):
    """Every attack that the table says is prevented there, and that DMVX_TEST_ONLY matches."""
    for name, attack in table.ATTACKS.items():
        if (table.documented(name, column) == "prevented"
                and re.search(os.environ.get("DMVX_TEST_ONLY", ""), name)):
            print(name, column, flush=True)
            try_often(bed, attack, options, int(os.environ.get("DMVX_SOAK_REPEATS", 100)))
