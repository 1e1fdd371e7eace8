#!/usr/bin/python3
"""cores.py BUILD FUNCTION: what --cores leaves, and what gdb makes of it."""

import re
import stat
import subprocess
from pathlib import Path

from serving import BUILD, SERVER, Server, dmvx_log, main
from testbed.checks import PATIENCE, expect, expect_equal, expect_in, need
from testbed.run import CANNOT_START, Run

CORES = "--cores", "cores", "--set", "failure.timeout=1m"
MIB = 1 << 20


def gdb(core, *commands):
    words = [word for command in commands for word in ("-ex", command)]
    return subprocess.run([need("gdb"), "-nx", "-batch", "-iex", "set debuginfod enabled off",
                           *words, SERVER, core], stdout=subprocess.PIPE, stderr=subprocess.STDOUT,
                          timeout=PATIENCE, text=True, errors="replace").stdout


def expect_match(pattern, text):
    expect(re.search(pattern, text), f"no '{pattern}' in:\n{text}")


def test_cores_of_divergence():
    """Three threads wait in ipmon, and the fourth is hijacked."""
    server = Server("thread", *CORES)
    others = [server.connect().ask().ask() for _ in range(2)]
    server.connect().ask("grow 1").send("hijack now")
    event = server.divergence()
    leader, follower = map(Path, event["cores"])
    expect_equal(sorted(Path.cwd().glob("cores/*")), [follower, leader], "the files")
    for core, first in (leader, "unlink"), (follower, "fault"):
        text = gdb(core, "bt", "frame function obey", "print request->text",
                   "print requests_served", "print served_here", "print/c hoard[1000]",
                   "print/c hoard[1L << 30]", "print/c hoard[(1L << 31) - 1]",
                   "thread apply all bt")
        for pattern in (rf"#0 .*{first} \(", r"in hijack \(\) at .*server.c:\d+", '1 = "hijack now',
                        r"2 = 6\n", r"3 = 2\n", "4 = 104 'h'", "5 = 0 ", "6 = 122 'z'",
                        r"in take_connection \("):
            expect_match(pattern, text)
        expect_equal(len(re.findall(r"in receive \(", text)), len(others), "threads that read")
        expect("?? ()" not in text, f"a frame has no symbol:\n{text}")
        expect(core.stat().st_size < 8 * MIB, f"{core} has {core.stat().st_size} bytes")
        expect(b"ZYXWVUTSRQPONMLKJIHGFEDCBA" not in core.read_bytes(), "MADV_DONTDUMP is ignored")
        expect_equal(stat.S_IMODE(core.stat().st_mode), 0o600, "a core's mode")
        expect_in(core, server.show(), "the report")
    expect_equal(stat.S_IMODE(leader.parent.stat().st_mode), 0o700, "the directory's mode")
    expect(".core" not in dmvx_log("export", "--redact", server.log), "the copy names a core")


def test_cores_of_crashes():
    server = Server("fork", *CORES, "--follower", "local", "--follower", "local")
    for request in "abort", *["crash"] * 5:
        client = server.connect()
        client.send(request)
        expect_equal(client.socket.recv(1), b"", "the reply")
    server.connect().ask()
    cores = [event.get("cores", []) for event in server.events("crash")]
    expect_equal([len(each) for each in cores], [3, 3, 3, 3, 0, 0], "cores for each crash")
    expect_equal(len(list(Path("cores").iterdir())), 12, "files")
    expect_match(r"(?s)signal SIGABRT.*abort \(.*in obey \(", gdb(cores[0][0], "bt"))
    expect_match(r"(?s)signal SIGSEGV.*\*nowhere = 1.*in obey \(", gdb(cores[1][2], "bt"))
    server.expect_alarms()


def test_cores_when_leader_finds_it():
    run = Run(BUILD, Path.cwd(), [BUILD / "tests/programs/guards", "window_unmap"], CORES,
              ["env", "ODD_VARIANT=leader"])
    run.wait()
    expect_equal(len(run.events("divergence")[0]["cores"]), 2, "the number of cores")


def test_cores_bounded():
    Path("cores").mkdir()
    for number in range(63):
        Path(f"cores/{number}.core").touch()
    for count in 1, 0:
        server = Server("loop", *CORES)
        server.connect().send("hijack")
        expect_equal(len(server.divergence().get("cores", [])), count, "the number of cores")
        expect_in("holds 64; remove some", server.notices(), "the notices")


def test_cores_directory_refused():
    Path("file").touch()
    run = Run(BUILD, Path.cwd(), ["true"], ["--cores", "file"])
    expect_equal(run.wait(), CANNOT_START, "exit status")
    expect_in("cannot write in --cores file: Not a directory", run.stderr(), "standard error")


if __name__ == "__main__":
    main(globals())
