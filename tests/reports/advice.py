#!/usr/bin/python3
"""advice.py BUILD FUNCTION: what a report advises, and that following it works."""

import os
import shutil
from pathlib import Path

from serving import SERVER, Server, dmvx_log, main
from testbed.checks import expect, expect_equal, expect_in


def cause_of(request, *options):
    server = Server("loop", *options)
    server.connect().send(request)
    return server, server.divergence()["cause"]


def expect_cured(request, setting):
    server = Server("loop", "--set", setting)
    client = server.connect()
    client.send(request)
    while not client.socket.recv(64).endswith(b"ok"):
        pass
    client.send("exit")
    server.finish()


def test_advice_for_addresses():
    _, cause = cause_of("leak")
    expect_equal((cause["code"], cause.get("setting")), ("leaked-pointer", None), "for code")
    _, cause = cause_of("stack")
    expect_cured("stack", cause["setting"])


def test_advice_for_file():
    """The leader has closed the file before the follower writes to it."""
    server, cause = cause_of("file")
    expect_equal(cause["setting"], f"files.unchecked={Path.cwd()}/my file", "the setting")
    expect_in(f"--set '{cause['setting']}'\n", server.show(), "the report")
    expect("my file" not in dmvx_log("export", "--redact", server.log), "the copy has the path")
    expect_cured("file", cause["setting"])
    server, cause = cause_of("file", "--set", "log.data=none")
    expect("my file" not in server.read("log"), "the log has the path")


def after_mapping(first, change, second):
    file = Path.cwd() / "mapped"
    file.write_text("old")
    os.utime(file, (1, 1))
    server = Server("loop")
    client = server.connect()
    client.send(first)
    client.socket.recv(1)
    if change:
        with file.open("r+") as opened:
            opened.write(change)
    client.send(second)
    return server, server.divergence()["cause"], str(file)


def test_advice_for_mapped_file():
    server, cause, path = after_mapping("map", "new", "map")
    expect_equal((cause["code"], cause["file"]), ("mapped-file-changed", path), "the cause")
    expect_in(path, server.show(), "the report")
    _, cause, _ = after_mapping("map+", None, "map!")
    expect_equal(cause["code"], "unknown", "the cause after the program's own change")


def test_advice_for_shipped_policy():
    for name, options, policy in (("memcached", (), "memcached"), ("redis-server", (), "redis"),
                                  ("redis-cli", (), None), ("nginx", ("--policy", "nginx"), None)):
        server = Server("loop", *options, program=shutil.copy(SERVER, Path.cwd() / name))
        server.connect().send("leak")
        expect_equal(server.divergence().get("shipped_policy"), policy, f"the policy for {name}")
        for text in server.stderr(), server.show():
            expect_equal(f"try --policy {policy}" in text, bool(policy), f"advice in {text}")


if __name__ == "__main__":
    main(globals())
