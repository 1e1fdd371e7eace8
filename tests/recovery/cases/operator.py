"""Bans, and what an operator hears."""

import json
import shutil
import socket
import subprocess

from testbed.checks import Skip, call, expect, expect_equal, expect_in, until
from testbed.run import CANNOT_START
from testbed.sandbox import SOURCE, WORK

from .common import PORT, RECOVER, UDP, ask, attack, dmvx, finish, start, state

BAN = *RECOVER, "--set=failure.ban=1h"
FILTER = SOURCE / "packaging/fail2ban/dmvx.conf"


def add_addresses(bed, *addresses):
    for address in addresses:
        call("ip", "address", "add", address, "dev", "lo", *["nodad"] * (":" in address))


def say(source, request="hello", port=PORT):
    """False if the connection is not taken up. One that is taken up completes at once."""
    try:
        connection = socket.create_connection((source, port), 0.5, (source, 0))
    except TimeoutError:
        return False
    with connection:
        connection.settimeout(None)
        connection.send(f"{request}\n".encode())
        try:
            connection.recv(200)
        except ConnectionResetError:
            pass
    return True


def attack_from(run, source, port=PORT):
    before = len(run.events("recovered"))
    say(source, "hijack", port)
    run.until(lambda: run.events("recovered")[before:], "the recovery")


def banned(bed):
    return [ban["address"] for ban in state(bed)["bans"]]


def test_bans(bed):
    bad, bad6, mapped, proxy, good = (
        "198.51.100.1", "2001:db8::1", "198.51.100.2", "203.0.113.9", "198.51.100.3")
    add_addresses(bed, bad, bad6, mapped, proxy, good, "2001:db8::2")
    run = start(bed, f"udp={PORT}", f"tcp6={PORT + 1}", f"tcp={PORT}",
                options=[*BAN, "--set=failure.never-ban=203.0.113.0/24"])
    attack_from(run, bad)
    attack_from(run, bad6, PORT + 1)
    attack_from(run, mapped, PORT + 1)
    attack_from(run, proxy)
    attack(run)
    attack_by_datagram(run, good)
    expect_equal(banned(bed), [bad, bad6, mapped], "the bans")
    expect_in(f"banned: {bad6}", dmvx(bed, "status"), "dmvx status")
    expect(not (say(bad) or say(bad, port=PORT + 1) or say(bad6, port=PORT + 1)), "one got in")
    expect(say(good) and say(proxy) and say("2001:db8::2", port=PORT + 1), "one was shut out")
    dmvx(bed, "unban", "fragile", good, status=1)
    dmvx(bed, "unban", "fragile", bad)
    expect(say(bad) and not say(mapped), "the wrong ban was lifted")
    dmvx(bed, "unban", "fragile")
    expect(say(mapped) and not banned(bed), "a ban is left")
    finish(bed, run, 6)


def attack_by_datagram(run, source):
    before = len(run.events("recovered"))
    with socket.socket(*UDP[:2]) as sender:
        sender.bind((source, 0))
        sender.sendto(b"hijack\n", (source, PORT))
    run.until(lambda: run.events("recovered")[before:], "the recovery")


def test_ban_ends(bed):
    bad = "198.51.100.1"
    add_addresses(bed, bad)
    run = start(bed, "fork", f"tcp={PORT}", options=[*RECOVER, "--set=failure.ban=300ms"])
    attack_from(run, bad)
    expect_equal([event["address"] for event in run.events("banned")], [bad], "the events")
    until(lambda: say(bad) and not banned(bed), "the ban to end")
    finish(bed, run, 1)


def soak_bans_are_bounded(bed):
    call("ip", "route", "add", "local", "198.51.100.0/24", "dev", "lo")
    clients = [f"198.51.100.{number}" for number in range(130, 200)]
    run = start(bed, options=BAN)
    for client in clients:
        attack_from(run, client)
    expect_equal(banned(bed), clients[-64:], "the bans")
    expect(say(clients[0]) and not say(clients[-64]) and not say(clients[-1]), "who gets in")
    finish(bed, run, len(clients))


def test_fail2ban_filter(bed):
    tool = shutil.which("fail2ban-regex")
    if not tool:
        raise Skip("fail2ban is not installed")
    add_addresses(bed, "198.51.100.1", "2001:db8::1", "198.51.100.3")
    run = start(bed, f"udp={PORT}", f"tcp6={PORT}")
    attack_from(run, "198.51.100.1")
    attack_from(run, "2001:db8::1")
    attack_by_datagram(run, "198.51.100.3")
    found = subprocess.run([tool, "--out=ip", run.log, FILTER], capture_output=True, text=True)
    expect_equal(found.stdout.split(), ["198.51.100.1", "2001:db8::1"], found.stderr)


def test_counts_and_hooks(bed):
    heard = WORK / "heard"
    hook = "--on-event", f"cat >>{heard}; exit 9"
    run = start(bed, "fork", f"tcp={PORT}", options=[*RECOVER, *hook])
    attack(run, how="process")
    dmvx(bed, "restart", "fragile")
    attack(run, how="process")
    dmvx(bed, "detach", "fragile")
    metrics = dict(line.replace("{", " ").split()[::2] for line in
                   dmvx(bed, "status", "--prometheus", status=1).splitlines() if "{" in line)
    for name, value in ("divergences", "2"), ("recoveries", "3"), ("restarts", "1"):
        expect_equal(metrics[f"dmvx_{name}_total"], value, name)
    expect_in("divergences: 2, recoveries: 3", dmvx(bed, "status", status=1), "dmvx status")
    ask()
    finish(bed, run, 2)
    expect_in("for a detached event failed with status 9", run.notices(), "the notices")
    bed.follower.stop_daemon()
    bed.start(["true"], *hook).finish(CANNOT_START)
    bed.expect_nothing_left()
    expect_equal(sorted(json.loads(line)["event"] for line in heard.read_text().splitlines()),
                 ["detached", *["divergence"] * 2, *["recovered"] * 3, "start-failed"], "hooks")


def test_silent_link(bed):
    run = start(bed, options=["--set=failure.timeout=10m"])
    bed.cut_link()
    until(lambda: state(bed)["state"] == "silent", "the state to change")
    dmvx(bed, "status", status=1)
    bed.follower.call("ip", "link", "set", "uplink", "up")
    until(lambda: state(bed)["state"] == "protected", "the link to come back")
    finish(bed, run, 0)
