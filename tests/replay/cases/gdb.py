"""dmvx replay --gdb, driven as docs/replay.md describes it."""

import os
import re
import signal
import subprocess

from testbed.checks import PATIENCE, expect, expect_equal, need, until
from testbed.run import DIVERGED
from testbed.sandbox import SOURCE, WORK

from .common import RECORDING, Guestbook, Replay, record, replay

DAMAGED = "watch -l book.show if book.show != show_name"
SECOND_ARGUMENT = "$rsi" if os.uname().machine == "x86_64" else "$x1"


def line_of(text):
    lines = (SOURCE / "tests/replay/guestbook.c").read_text().splitlines()
    return next(number for number, line in enumerate(lines, 1) if text in line)


def batch(commands):
    need("gdb")
    return ["--gdb", "--", "-nx", "-batch", *(word for one in commands for word in ("-ex", one))]


def debug(bed, *commands, options=()):
    return replay(bed, *options, *batch(commands))


def hijacked(bed, command=b"+"):
    server = Guestbook(bed)
    address = server.hijack(command)
    server.run.finish(DIVERGED, ["divergence"])
    return server.run.events("divergence")[0], address


def test_from_a_hijack_to_the_overflow(bed):
    event, address = hijacked(bed)
    debug(bed, "continue", "print book", "continue").gave(DIVERGED, event["summary"]).in_order(
        "The variants diverge here", "SIGSEGV", f"show = {address:#x}", "exited with code 0126")
    line = line_of("the size is not checked")
    debug(bed, DAMAGED, "continue", "backtrace").gave(DIVERGED).in_order(
        "Old value", "show_name", f"#1 [^\n]* sign [^\n]*guestbook.c:{line}\n",
        "#2 [^\n]* answer", "#3 [^\n]* serve")
    bed.expect_nothing_left()
    expect_equal(list(WORK.glob("../../tmp/dmvx-gdb-*")), [], "the folders left behind")


def test_a_watchpoint_sees_what_a_call_wrote(bed):
    hijacked(bed, b"=")
    debug(bed, DAMAGED, "continue", "backtrace").gave(DIVERGED).in_order(
        "Old value", "#0 [^\n]*recv", f"answer [^\n]*guestbook.c:{line_of('the wrong size')}\n")


def test_the_leaders_layout(bed):
    _, address = hijacked(bed)
    debug(bed, "break show_secret", "continue", "print book.show", "continue",
          options=["--variant", "0"]).gave(DIVERGED).in_order(
        "Breakpoint 1, show_secret", f"{address:#x} <show_secret>", "The variants diverge here")


def test_until_threads_and_stepping(bed):
    event, _ = hijacked(bed)
    debug(bed, "info threads", "thread apply all backtrace", "frame function serve",
          "print command", "break answer", "continue", "next", "next", "next", "print book.name",
          "set var book.name[0] = 0", options=["--until", event["id"]]).gave(DIVERGED).in_order(
        "Thread", "Thread", r"in serve \(", r"in main \(", "104 'h'", r"command=63 '\?'",
        r"book.show\(client\)", '"n{16}"|\'n\' <repeats 16', "Cannot access memory")


def test_stepping_over_calls_to_the_end(bed):
    server = Guestbook(bed)
    server.ask(b".")
    server.run.finish()
    debug(bed, "break main", "continue", "next 3", "print listener", "break getsockname",
          "continue", "stepi 12", "backtrace", "delete", "continue").gave(0).in_order(
        "Breakpoint 1, main", r"\$1 = 3", "Breakpoint 2", r"#0 [^\n]* main \(\)", "exited normally")


def test_a_crash(bed):
    server = Guestbook(bed)
    server.ask(b"!")
    server.run.finish(-signal.SIGABRT)
    debug(bed, "continue", "backtrace", "continue").gave(128 + signal.SIGABRT).in_order(
        "received signal SIGABRT", f"guestbook.c:{line_of('abort();')}", "terminated with signal")


def test_children_and_execs(bed):
    """A child must not inherit the breakpoint, and the one that diverged is the one debugged."""
    record(bed, ["sh", "-c", "(echo child); exec echo again"])
    debug(bed, "break write", "continue", f"x/s {SECOND_ARGUMENT}", "continue").gave(0).in_order(
        "executing new program: [^\n]*echo", "Breakpoint 1", "again", "exited normally")
    record(bed, ["sh", "-c", "/usr/bin/python3 -Sc 'print(id(print))'; true"], status=DIVERGED)
    debug(bed, "continue", "backtrace").gave(DIVERGED).in_order(
        "Reading symbols from [^\n]*python3", "The variants diverge here", "write")


def test_interrupting(bed):
    record(bed, ["/usr/bin/python3", "-S", "-c", "sum(range(100_000_000))"])
    marker = WORK / "computing"
    commands = batch(["break PyRun_SimpleStringFlags", "continue", f"shell touch {marker}",
                      "continue", "backtrace"])
    process = subprocess.Popen([bed.build / "bin/dmvx", "replay", RECORDING, *commands], text=True,
                               stdout=subprocess.PIPE, stderr=subprocess.STDOUT,
                               start_new_session=True)
    until(marker.exists, "the breakpoint")
    python = next(one for one in bed.leader.processes() if re.match("python", one.name)
                  and os.getsid(one.pid) != os.getsid(0))
    before = python.cpu_seconds()
    until(lambda: python.cpu_seconds() > before + 0.05, "the program to compute")
    os.killpg(process.pid, signal.SIGINT)
    text = process.communicate(timeout=PATIENCE)[0]
    Replay(process.returncode, text).gave(0).in_order("signal SIGINT", "PyRun_SimpleStringFlags")
    expect("replayed to the end" not in text, "the program was not stopped")
