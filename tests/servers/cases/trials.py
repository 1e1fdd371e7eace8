"""What every server is put through."""

import contextlib
import os
import select
import struct
import time
from pathlib import Path

from testbed.checks import call, expect, expect_equal, need, until
from testbed.run import DIVERGED
from testbed.sandbox import PROGRAMS, SOURCE, WORK

PLANTED = PROGRAMS / "planted.so"
LAYOUTS = ["disjoint", "congruent", "same-data"]
RELOAD_SECONDS = 60
PAUSE_SECONDS = float(os.environ.get("DMVX_SOAK_PAUSE", 1))


def exercise(service):
    service.work()
    service.reload()
    service.work()


@contextlib.contextmanager
def running(service, policy=None):
    service.start("--policy", policy or service.policy)
    yield service
    service.stop()


def serve(service, policy=None):
    with running(service, policy):
        exercise(service)


def soak(service):
    """Rounds of work with a pause between them, and a reload every minute."""
    seconds = float(os.environ.get("DMVX_SOAK_SECONDS", 600))
    rounds = reloads = 0
    with running(service):
        began = time.monotonic()
        while (passed := time.monotonic() - began) < seconds:
            if passed > (reloads + 0.5) * RELOAD_SECONDS:
                service.reload()
                reloads += 1
            service.work()
            service.run.expect_alarms()
            rounds += 1
            time.sleep(PAUSE_SECONDS)
    print(f"{rounds} rounds and {reloads} reloads in {passed:.0f} s")


def values(policy, key):
    """Of a policy that includes no other."""
    lines = [line.partition(" = ") for line in policy.read_text().splitlines()]
    return [value for name, _, listed in lines if name == key for value in listed.split(", ")]


def shipped(service):
    return SOURCE / f"policy/shipped/{service.policy}.policy"


def layout(policy):
    return ["disjoint", *values(policy, "layout")][-1]


def learn_once(service, policy):
    """Returns whether the variants differed."""
    bed = service.bed
    service.start(protected=False, wrapper=[bed.build / "bin/dmvx", "policy", "learn", "--merge",
                                            "-o", policy, *bed.link_options, "--"])
    exercise(service)
    service.run.process.terminate()
    expect_equal(service.run.wait(), 0, "the status of learn")
    service.expect_gone()
    return "learn again" in service.run.stderr()


def learn(service):
    """The policy that is learned works, and is no looser than the shipped one."""
    policy = WORK / "learned.policy"
    policy.write_text("[monitor]\nlevel = none\n")
    runs = next((number for number in range(1, 5) if not learn_once(service, policy)), None)
    print(f"after {runs} runs:\n{policy.read_text()}")
    expect(runs, "the variants still differ")
    expect(LAYOUTS.index(layout(policy)) <= LAYOUTS.index(layout(shipped(service))),
           "the layout is looser than the shipped one")
    logs = {"/dev/log", "/dev/stderr"} if values(shipped(service), "logs") else set()
    for key in "unchecked", "logs", "mirror", "own", "same-data-programs":
        more = set(values(policy, key)) - set(values(shipped(service), key)) - logs
        expect(not more, f"the shipped policy does without {key} = {more}")
    serve(service, policy)


def hijack_target(bed):
    """Its address in the newest process, since sshd executes itself for each connection."""
    symbols = call(need("nm"), "--defined-only", PLANTED).decode().splitlines()
    offset = next(int(line.split()[0], 16) for line in symbols if line.endswith(" hijacked"))
    for process in sorted(bed.leader.processes(), key=lambda process: -process.pid):
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            for line in Path(f"/proc/{process.pid}/maps").read_text().splitlines():
                if line.endswith(str(PLANTED)):
                    return int(line.partition("-")[0], 16) + offset
    raise LookupError("no process has the planted library")


def start_planted(service, protected):
    bed = service.bed
    bed.install(PLANTED, (bed.build / "tests/servers/libservers-planted.so").read_bytes(), 0o755)
    service.start("--policy", service.policy, wrapper=["env", f"LD_PRELOAD={PLANTED}"],
                  protected=protected)


def set_off(service, bug):
    """Whether the bug's reply came before the connection or the server ended."""
    got = b""
    with service.connect() as client, contextlib.suppress(ConnectionError):
        client.send(service.opening + b"PLANTED" + bug
                    + struct.pack("P", hijack_target(service.bed)) + b"\r\n" * 8)
        while b"LOOT" not in got:
            until(lambda: service.run.process.poll() is not None or can_read(client), "a reply")
            if not can_read(client) or not (part := client.recv(1 << 16)):
                break
            got += part
    return b"LOOT" in got


def can_read(client):
    return select.select([client], [], [], 0)[0]


def attack(service):
    """A hijack that works natively is prevented, and a leak to a client is detected."""
    start_planted(service, protected=False)
    expect(set_off(service, b"h"), "the hijack fails even natively")
    service.stop()
    data_differs = layout(shipped(service)) != "same-data"
    for bug in b"h", b"c", *([b"d"] if data_differs else []):
        start_planted(service, protected=True)
        replied = set_off(service, bug)
        service.run.finish(DIVERGED, ["divergence"])
        report = service.run.events("divergence")[0]
        expect(report["cause"]["code"] == "crash" if bug == b"h" else report["kind"] == "data",
               f"the alarm is not for the bug {bug}")
        expect(bug != b"h" or not replied, "the hijacked call was made")
        service.expect_gone()
