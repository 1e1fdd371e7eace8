#!/usr/bin/python3
"""crashes.py BUILD FUNCTION: crashes that are alike in every variant."""

import signal

from serving import Server, dmvx_log, functions_in, main
from testbed.checks import expect, expect_equal, expect_in


def expect_crash(server, client, request, number, function):
    event = server.crash()
    expect_equal((event["signal"], event.get("client"), event["inputs"][-1]["hex"]),
                 (number, client.name, request.encode().hex()), f"the crash of '{request}'")
    expect(function in functions_in(event), f"the backtrace lacks {function}")


def test_crash_of_program():
    for request, number, function, status in (
            ("crash", signal.SIGSEGV, "fault", -signal.SIGSEGV),
            ("abort", signal.SIGABRT, "obey", -signal.SIGABRT),
            ("report", signal.SIGSEGV, "fault", -signal.SIGSEGV),
            ("quit", signal.SIGSEGV, "fault", signal.SIGSEGV)):
        server = Server("loop")
        client = server.connect()
        server.connect().ask()
        client.send(request)
        server.finish(status)
        expect_crash(server, client, request, number, function)
        expect_equal((len(server.events("crash")), server.stderr()), (1, ""), "all that was said")


def test_crash_of_child():
    """In the last case the child reads nothing itself."""
    for style, request in ("fork", "crash"), ("exec", "crash"), ("loop", "child"):
        server = Server(style)
        other, client = server.connect().ask(), server.connect()
        client.send(request)
        expect_crash(server, client, request, signal.SIGSEGV, "fault")
        other.ask()
        server.expect_alarms()
    for part in "Crash ", "every variant got SIGSEGV", client.name, "fault at server.c:", "|child":
        expect_in(part, server.show(), "the report")
    redacted = dmvx_log("export", "--redact", server.log)
    expect('"fault"' in redacted and client.name not in redacted, f"the copy is {redacted}")


def test_crash_survived():
    server = Server("loop")
    server.connect().ask("survive").send("exit")
    server.finish()
    expect_equal(server.events("crash"), [], "crashes")


def test_crashes_bounded():
    server, tries = Server("fork"), 40
    for _ in range(tries):
        client = server.connect()
        client.send("crash")
        expect_equal(client.socket.recv(1), b"", "the reply")
    server.signal(signal.SIGTERM)
    server.finish(-signal.SIGTERM)
    logged = server.events("crash")
    expect(10 <= len(logged) < tries, f"{len(logged)} crashes were logged")
    expect_equal(server.counter("alarms.crashes"), tries, "the count")
    lines = [line for line in dmvx_log(server.log).splitlines() if " crash " in line]
    expect_equal(len(lines), 2, "lines for crashes")
    expect_in(logged[0]["id"], lines[0], "the first line")
    expect_in(f"repeats: {len(logged) - 1}, the last was {logged[-1]['id']}", lines[1], "the other")
    expect_equal(dmvx_log("--all", server.log).count(" crash "), len(logged), "lines with --all")


if __name__ == "__main__":
    main(globals())
