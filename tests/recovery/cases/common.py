"""The server of fragile.c, and its clients."""

import contextlib
import json
import os
import socket
import subprocess
import threading
from pathlib import Path

from testbed.checks import PATIENCE, expect, expect_equal

RECOVER = "--set", "failure.on-divergence=recover", "--set", "failure.recoveries=0"
PORT = 8000
TCP = socket.AF_INET, socket.SOCK_STREAM, ("127.0.0.1", PORT)
UDP = socket.AF_INET, socket.SOCK_DGRAM, ("127.0.0.1", PORT)


def unix(name):
    return socket.AF_UNIX, socket.SOCK_STREAM, str(name).replace("@", "\0")


def connect(where=TCP):
    connection = socket.socket(*where[:2])
    connection.settimeout(PATIENCE)
    try:
        connection.connect(where[2])
    except OSError:
        connection.close()
        raise
    return connection


def converse(connection, request="hello"):
    """The reply's fields. There are none if the server hangs up."""
    try:
        connection.send(f"{request}\n".encode())
        reply = connection.recv(200).decode()
    except (ConnectionResetError, BrokenPipeError):
        return {}
    return {key: int(value) for key, _, value in (f.partition("=") for f in reply.split()) if value}


def ask(request="hello", where=TCP):
    with connect(where) as connection:
        return converse(connection, request)


def is_up(where=TCP):
    with contextlib.suppress(ConnectionRefusedError, FileNotFoundError):
        return ask(where=where)


def start(bed, *steps, options=RECOVER, where=TCP, prefix=()):
    run = bed.start([bed.build / "tests/recovery/fragile", *(steps or [f"tcp={PORT}"])], *options,
                    prefix=prefix)
    run.until(lambda: is_up(where), "the server")
    return run


def attack(run, request="hijack", how="restart", where=TCP):
    """Returns the "recovered" event."""
    before = len(run.events("recovered"))
    ask(request, where)
    event = run.until(lambda: run.events("recovered")[before:], "the recovery")[0]
    expect_equal(event["how"], how, "the kind of recovery")
    expect_equal(event["id"], run.events("divergence")[-1]["id"], "the divergence that it names")
    expect(not list(Path("/run").glob("hijacked-*")), "the differing call ran")
    return event


def finish(bed, run, divergences):
    run.signal(15)
    run.finish(0, ["divergence"] * divergences)
    expect_equal([event["status"] for event in run.events("exit")], [0], "the exit events")
    bed.expect_nothing_left()


def footprint(pid):
    status = Path(f"/proc/{pid}/status").read_text()
    return len(os.listdir(f"/proc/{pid}/fd")), int(status.split("RssAnon:")[1].split()[0])


def dmvx(bed, *words, status=0):
    done = subprocess.run([bed.build / "bin/dmvx", *words], text=True, timeout=PATIENCE,
                          stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    expect(status in (None, done.returncode), f"dmvx {words} gave {done.returncode}: {done.stdout}")
    return done.stdout


def state(bed):
    [run] = json.loads(dmvx(bed, "status", "--json", status=None))["runs"]
    return run


@contextlib.contextmanager
def never_refused(*places):
    """Clients keep coming while the block runs. One may be cut off, but none may be turned away."""
    done, errors = threading.Event(), []

    def knock(where):
        while not done.wait(0.002):
            try:
                ask(where=where)
            except OSError as error:
                errors.append(f"{where}: {error!r}")

    threads = [threading.Thread(target=knock, args=[where]) for where in places or [TCP]]
    for thread in threads:
        thread.start()
    try:
        yield
    finally:
        done.set()
        for thread in threads:
            thread.join()
    expect_equal(errors, [], "what clients met")
