"""A child that diverges is killed alone, where that is sound."""

import contextlib
import fcntl
import os
import shutil
import signal
import time
from pathlib import Path

from testbed.checks import expect, expect_equal
from testbed.sandbox import WORK

from .common import (PORT, RECOVER, ask, attack, connect, converse, finish, footprint, is_up,
                     start, state)

FORKING = "fork", f"tcp={PORT}"


def ask_from_afar(bed, request):
    """From the client's host, to which output takes the fast path."""
    return bed.client.text("bash", "-c", f"exec 3<>/dev/tcp/{bed.leader.address}/{PORT};"
                           f" echo {request} >&3; cat <&3 | wc -c")


def test_others_go_on_until_the_fifth(bed):
    bed.add_follower()
    run = start(bed, *FORKING)
    with connect() as other:
        server = converse(other)["server"]
        for request in "hijack", "exec", "leak", "tell", "exec":
            attack(run, request, "process")
            expect_equal(converse(other)["server"], server, "the other connection's server")
        # It fills the ring while it runs ahead.
        ask_from_afar(bed, "flood")
        run.until(lambda: ask()["killed"] == 6, "the parent to see SIGKILL each time")
        expect(not list(Path("/run").glob("told-*")), "the main process acted on what differed")
        attack(run, "hijack", "restart")
        expect_equal(converse(other), {}, "the other connection after a restart")
    finish(bed, run, 7)


def test_shared_memory_needs_a_restart(bed):
    for setting in "ordered", "free":
        run = start(bed, "shared", *FORKING,
                    options=[*RECOVER, f"--set=replication.shared-memory={setting}"])
        attack(run, "hijack", "restart")
        ask()
        finish(bed, run, 1)


@contextlib.contextmanager
def report_held_up(program):
    """Symbols are looked for under the name in /proc/PID/maps, and a lease makes that open wait.

    Yields a function that says whether the follower has got that far.
    """
    twin = Path(shutil.copy(program, f"{program} (deleted)"))
    program.unlink()
    signal.signal(signal.SIGIO, signal.SIG_IGN)
    with twin.open("rb") as lease:
        fcntl.fcntl(lease, fcntl.F_SETLEASE, fcntl.F_WRLCK)
        yield lambda: fcntl.fcntl(lease, fcntl.F_GETLEASE) != fcntl.F_WRLCK


def followers_monitor(bed):
    """A local follower's monitor is the child of the leader's."""
    monitors = [process for process in bed.leader.processes() if process.name == "dmvx-monitor"]
    [pid] = [one.pid for one in monitors if one.parent in (other.pid for other in monitors)]
    return pid


@contextlib.contextmanager
def follower_stopped(bed):
    pid = followers_monitor(bed)
    os.kill(pid, signal.SIGSTOP)
    yield
    os.kill(pid, signal.SIGCONT)


def test_nobody_joins_the_killed(bed):
    """Its stream raises no more alarms, so a process that moved into it would go unchecked.

    The newcomer asks for the file while the report is made, and so is heard right after the kill.
    The doomed process differs in a call that sleeps, and so has lent its turn out.
    """
    program = Path(shutil.copy(bed.build / "tests/recovery/fragile", WORK))
    (WORK / "common").write_text("x")
    bed.link_options.clear()
    run = bed.start([program, f"common={WORK}/common", *FORKING], *RECOVER)
    run.until(is_up, "the server")
    with connect() as doomed, connect() as newcomer:
        converse(newcomer)
        converse(doomed, "view")
        with report_held_up(program) as has_begun:
            with follower_stopped(bed):
                doomed.send(b"nap\n")
                time.sleep(0.2)
            run.until(has_begun, "the report to be begun")
            time.sleep(0.1)
            newcomer.send(b"share\n")
            time.sleep(0.1)
        expect(newcomer.recv(200), "the newcomer has no answer")
        shutil.copy(bed.build / "tests/recovery/fragile", WORK)
        newcomer.send(b"leak\n")
        run.until(lambda: len(run.events("recovered")) == 2, "the newcomer's divergence")
    ask()
    finish(bed, run, 2)


def test_follower_lost_over_its_report(bed):
    """It reads the memory of a variant under attack, so its loss must not end the protection."""
    program = Path(shutil.copy(bed.build / "tests/recovery/fragile", WORK))
    bed.link_options.clear()
    run = bed.start([program, *FORKING], *RECOVER, "--set=failure.on-follower-loss=continue")
    run.until(is_up, "the server")
    with connect() as doomed, report_held_up(program) as has_begun:
        doomed.send(b"hijack\n")
        run.until(has_begun, "the report to be begun")
        shutil.copy(bed.build / "tests/recovery/fragile", WORK)
        os.kill(followers_monitor(bed), signal.SIGKILL)
    run.until(lambda: run.events("follower-lost"), "the loss")
    run.until(ask, "an answer")
    expect_equal(state(bed)["state"], "protected", "the state")
    run.signal(signal.SIGTERM)
    run.finish(0, ["divergence", "follower-lost"])
    bed.expect_nothing_left()


def test_a_shells_command(bed):
    """ldd prints addresses, here into a named pipe whose reader must get none of them."""
    run = bed.start(["bash", "-c", "mkfifo /run/pipe; wc -c </run/pipe & ldd /bin/true >/run/pipe;"
                                   "wait; echo on"], *RECOVER)
    run.finish(0, ["divergence"])
    expect_equal(run.stdout(), "0\non\n", "the output")
    expect_equal([event["how"] for event in run.events("recovered")], ["process"], "recoveries")
    bed.expect_nothing_left()


def test_many_at_once(bed):
    run = start(bed, *FORKING)
    connections = [connect() for _ in range(8)]
    for connection in connections:
        connection.send(b"exec\n")
    run.until(lambda: len(run.events("recovered")) == 8, "eight recoveries")
    expect_equal({event["how"] for event in run.events("recovered")}, {"process"}, "their kinds")
    finish(bed, run, 8)


def soak_thousand_kills(bed):
    run = start(bed, *FORKING)
    monitors = [host.named("fragile").tracer for host in (bed.leader, bed.follower)]
    footprints = []
    for _ in range(int(os.environ.get("DMVX_SOAK_REPEATS", 1000))):
        ask("exec")
        footprints.append([figure for pid in (run.pid, *monitors) for figure in footprint(pid)])
    early, late = (list(map(min, zip(*part))) for part in (footprints[50:60], footprints[-10:]))
    print(f"descriptors and KiB of dmvx-run and both monitors: {early}, and then {late}")
    # A monitor has two descriptors for each child whose stream has yet to end.
    for before, after, slack in zip(early, late, (0, 64, 4, 512, 4, 512)):
        expect(after <= before + slack, f"grown from {early} to {late}")
    finish(bed, run, len(footprints))
