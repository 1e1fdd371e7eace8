#!/usr/bin/python3
"""Usage: outside.py BUILD FUNCTION

Mapped files, where a test needs a process outside the run. The cases are in programs/mapped/.
"""
import contextlib
import json
import mmap
import os
import resource
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

BUILD = Path(sys.argv[1]).resolve()
CASES = BUILD / "tests/programs/mapped"


@contextlib.contextmanager
def monitored(*command, **options):
    Path("log").unlink(missing_ok=True)
    with subprocess.Popen([BUILD / "bin/dmvx-run", "--log", Path("log").resolve(), "--", *command],
                          bufsize=0, stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                          **options) as run:
        try:
            yield run
        finally:
            run.kill()


def events(kind):
    found = [json.loads(line) for line in Path("log").read_text().splitlines()]
    return [event for event in found if event["event"] == kind]


def eventually(condition, what):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline, what
        time.sleep(0.05)


@contextlib.contextmanager
def storing(order):
    """The program has "data" mapped, and stores nothing more (n), an address (a), or a byte in the
    leader alone (l). It unmaps the file once its input ends."""
    with monitored(CASES, "waits_for_input") as run:
        assert run.stdout.readline() == b"mapped\n"
        run.stdin.write(order)
        assert run.stdout.readline() == b"stored\n"
        yield run


def status(run):
    run.stdin.close()
    return run.wait(60)


def write_outside(offset):
    with open("data", "r+b") as file:
        os.pwrite(file.fileno(), b"somebody else's", offset)


def store_outside():
    with open("data", "r+b") as file:
        memory = mmap.mmap(file.fileno(), 0)
    memory[1000] = 1
    return memory


def test_outside_changes():
    for change in (lambda: write_outside(1000), lambda: write_outside(0),
                   lambda: os.truncate("data", 4), lambda: store_outside().close(), store_outside):
        with storing(b"n") as run:
            kept = change()
            assert status(run) == 0, events("divergence")
        del kept


def test_outside_reader_is_no_excuse():
    with storing(b"l") as run:
        assert Path("data").read_bytes()[64:65] == b"l"
        assert status(run) == 86
    [report] = events("divergence")
    leader, follower = report["variants"]
    assert report["offset"] == 64 and report["took_effect"]
    assert os.path.realpath("data") in leader["call"]
    assert [bytes.fromhex(side["data"]["hex"])[64 - side["data"]["offset"]]
            for side in (leader, follower)] == [ord("l"), 0]


def test_address_despite_outside_change():
    with storing(b"a") as run:
        write_outside(1000)
        assert status(run) == 86
    assert any("only for addresses" in notice["message"] for notice in events("notice"))
    [report] = events("divergence")
    assert report["cause"]["setting"] == "files.unchecked=" + os.path.realpath("data")


def test_killed_from_outside():
    for number, expected in (signal.SIGTERM, 86), (signal.SIGKILL, -signal.SIGKILL):
        with storing(b"l") as run:
            eventually(lambda: "pipe" in Path(f"/proc/{run.pid}/wchan").read_text(), "no read")
            run.send_signal(number)
            assert run.wait(60) == expected
            eventually(lambda: events("divergence"), "no divergence was logged")


def test_few_descriptors():
    def limit():
        resource.setrlimit(resource.RLIMIT_NOFILE, (1024, 1024))

    with monitored(CASES, "many_files", preexec_fn=limit) as run:
        assert status(run) == 0


def memory_in_copies():
    """The monitors of this run have its log's path among their arguments."""
    total = 0
    for link in Path("/proc").glob("[0-9]*/fd/*"):
        with contextlib.suppress(OSError):
            if "dmvx-file-" in os.readlink(link) and \
                    os.getcwdb() in (link.parent.parent / "cmdline").read_bytes():
                total += link.stat().st_blocks * 512
    return total


def bytes_read_by_monitors():
    total = 0
    for folder in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            if os.getcwdb() in (folder / "cmdline").read_bytes():
                total += int((folder / "io").read_text().split()[1])
    return total


def test_page_of_large_file():
    """Mapping it must not make the monitors read the rest."""
    if os.geteuid():
        print("skipped: only root can see what the monitors have read")
        sys.exit(77)
    Path("data").write_bytes(os.urandom(1 << 20) * 60)
    program = ("import mmap\nwhile not print(flush=True) and input():\n"
               "  with open('data', 'r+b') as f, mmap.mmap(f.fileno(), 4096) as m: m[0] ^= 1")
    with monitored("/usr/bin/python3", "-Ic", program) as run:
        run.stdout.readline()
        before = bytes_read_by_monitors()
        for _ in range(3):
            run.stdin.write(b"map\n")
            assert run.stdout.readline() == b"\n"
        assert 0 < bytes_read_by_monitors() - before < 4 << 20
        run.stdin.write(b"\n")
        assert status(run) == 0


def test_idle_copies_are_freed():
    with monitored(CASES, "maps_much_for_a_while") as run:
        assert run.stdout.readline() == b"mapped\n"
        eventually(lambda: memory_in_copies() >= 96 << 20, "no copies were found")
        run.stdin.write(b"x")
        eventually(lambda: memory_in_copies() <= 32 << 20, "the copies were kept")
        assert status(run) == 0


def test_copies_of_closed_memfds_are_freed():
    with monitored(CASES, "fills_memfds_in_turn") as run:
        assert run.stdout.readline() == b"filled\n"
        eventually(lambda: 0 < memory_in_copies() <= 48 << 20, "the copies were kept")
        assert status(run) == 0


def test_two_sqlite_users():
    if not shutil.which("sqlite3"):
        print("skipped: sqlite3 is not installed")
        sys.exit(77)
    subprocess.run(["sqlite3", "db", "pragma journal_mode = wal; create table t(n)"], check=True)
    Path("work").write_text(".timeout 60000\npragma synchronous = off;\n" +
                            "insert into t select count(*) from t; select max(n) from t;\n" * 40)
    with monitored("sh", "-c", "sqlite3 db <work >a & sqlite3 db <work >b; wait") as run:
        assert status(run) == 0, events("divergence")
    assert subprocess.check_output(["sqlite3", "db", "select count(distinct n) from t"]) == b"80\n"


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        globals()[sys.argv[2]]()
