#!/usr/bin/python3
"""check.py BUILD ATTACK native|COLUMN: one cell of the table in docs/attacks.md is true."""

import contextlib
import socket
import sys
import tempfile
from pathlib import Path

from attacks import ATTACKS, GREETING, SECRET, Leader
from testbed.checks import PATIENCE, call, expect, expect_equal, need, skipping
from testbed.run import DIVERGED, Run
from testbed.sandbox import SOURCE

SERVER = "tests/bugs/planted-server"
OPTIONS = {
    "native": None,
    "default": [],
    "paranoid": ["--policy", "paranoid"],
    "relaxed": ["--set", "monitor.checking=relaxed"],
    "congruent": ["--set", "diversity.layout=congruent"],
    "same-data": ["--set", "diversity.layout=same-data"],
    "typed": ["--set", "diversity.heap=typed"],
}


@contextlib.contextmanager
def sanitized_server():
    """Only clang checks the sum of an array and an offset, which a read within one object needs."""
    with tempfile.TemporaryDirectory() as folder:
        program = Path(folder, "sanitized-server")
        call(need("clang"), "-fsanitize=address,undefined", "-g", "-w", "-D_GNU_SOURCE",
             "-I", SOURCE, "-o", program, *sorted((SOURCE / "tests/bugs").glob("*.c")))
        yield program


def documented(name, column):
    lines = (SOURCE / "docs/attacks.md").read_text().splitlines()
    rows = [[cell.strip(" `*") for cell in line.strip("|").split("|")]
            for line in lines if line.startswith(("| Attack |", "| `"))]
    table = {row[0]: dict(zip(rows[0], row, strict=True)) for row in rows[1:]}
    expect_equal(sorted(table), sorted(ATTACKS), "the attacks in the table")
    return "missed" if column == "native" else table[name][column]


class Server:
    """It serves one request, and its exit is in lockstep, so every alarm is in by then."""

    def __init__(self, run, program, marker):
        self.run, self.marker = run, marker
        run.until(lambda: run.stdout().endswith("\n"), "the server's port")
        self.leader = Leader(program, run.pid)

    def ask(self, request):
        reply = b""
        with socket.create_connection(("127.0.0.1", int(self.run.stdout())), PATIENCE) as client:
            client.sendall(request)
            client.shutdown(socket.SHUT_WR)
            with contextlib.suppress(ConnectionResetError):
                while part := client.recv(4096):
                    reply += part
        self.run.wait()
        return reply


@contextlib.contextmanager
def serving(build, bug, options, prefix=()):
    program = build / SERVER
    with tempfile.TemporaryDirectory() as folder:
        marker = Path(folder, "marker")
        run = Run(build, Path(folder), [program, bug, marker, SECRET.decode()], options, prefix)
        try:
            yield Server(run, program, marker)
        except Exception:
            print(run.report())
            raise
        finally:
            run.process.kill()


def check_plain(server, attack):
    expect_equal(server.ask(attack.plain), GREETING, "the plain reply")
    server.run.finish()
    expect(not server.marker.exists(), "the plain request made the marker")


def check_trigger(server, attack, outcome):
    loot = attack.loot and attack.loot(server.leader)
    reply = server.ask(attack.trigger(server.leader))
    worked = loot in reply if loot else server.marker.exists()
    print(f"status {server.run.wait()}; the attack {'worked' if worked else 'had no effect'}")
    if outcome == "missed":
        server.run.finish()
        expect(worked, f"the attack had no effect; the reply is {reply!r}")
        return
    server.run.finish(DIVERGED, ["divergence"])
    # If it is only detected, the leader may or may not have got there before it was stopped.
    if outcome != "detected":
        expect_equal(outcome, "prevented", "the table's word")
        expect(not worked, "the attack worked")
        expect_equal(reply, b"", "what reached the client")


def check_cell(build, name, column, options):
    attack, outcome = ATTACKS[name], documented(name, column)
    with serving(build, attack.bug, options) as server:
        check_plain(server, attack)
    with serving(build, attack.bug, options) as server:
        check_trigger(server, attack, outcome)
    if column == "typed":
        # The leader's blocks are longer than native ones, and that alone must not spoil the attack.
        preload = f"LD_PRELOAD={build}/lib/dmvx/libdmvx-heap-system.so"
        with serving(build, attack.bug, None, ["env", preload]) as server:
            check_trigger(server, attack, "missed")


def main(build, name, column):
    if column == "sanitizer":
        with sanitized_server() as program:
            check_cell(build, name, column, ["--follower-exec", program])
    else:
        check_cell(build, name, column, OPTIONS[column])


if __name__ == "__main__":
    with skipping():
        main(Path(sys.argv[1]).resolve(), *sys.argv[2:])
