"""The leader goes on without a follower that is cut off, which then checks all that it missed."""

import contextlib
import json
import os
import signal
import stat
import subprocess
import time
from pathlib import Path

from testbed.bed import UPLINK
from testbed.checks import PATIENCE, call, expect, expect_equal, expect_in, until
from testbed.processes import kill
from testbed.run import DIVERGED, FOLLOWER_LOST
from testbed.sandbox import PROGRAMS, WORK
from testbed.servers import PAGES

from .common import built, expect_echo, finish_echo, start_echo
from .loss import CONTINUE
from .resume import switched
from .traffic import SIZES, surviving

LOST = ["follower-lost"]


def state(bed):
    status = subprocess.run([bed.build / "bin/dmvx", "status", "--json"], stdout=subprocess.PIPE,
                            timeout=PATIENCE)
    (run,) = json.loads(status.stdout)["runs"]
    return run["state"]


def cut(switch, run):
    losses = len(run.events("follower-lost"))
    switch.cut()
    run.until(lambda: len(run.events("follower-lost")) > losses, "the loss")


def await_return(run):
    run.until(lambda: len(run.events("follower-back")) == len(run.events("follower-lost")),
              "the follower to be back")
    return run.events("follower-back")[-1]


@contextlib.contextmanager
def away(switch, run):
    cut(switch, run)
    yield
    switch.on = True
    await_return(run)


def say(run, line):
    """Has a shell run the line, and waits for that."""
    marks = run.stdout().count("done\n")
    run.tell(f"{line}; echo done\n")
    run.until(lambda: run.stdout().count("done\n") > marks, f"the end of {line}")


def start_shell(bed, *options):
    run = bed.start(["sh"], *CONTINUE, *options)
    say(run, "true")
    return run


def silence_under_load(bed, seconds):
    """The timeout would outlast the test, so clients do not wait for that."""
    with surviving(bed, *CONTINUE, "--set", "failure.timeout=1h", alarms=LOST) as traffic:
        variant = bed.follower.named("lighttpd").pid
        bed.cut_link()
        cut_at = time.monotonic()
        traffic.run.until(lambda: traffic.run.events("follower-lost"), "the loss")
        print(f"it went on after {time.monotonic() - cut_at:.2f} s")
        expect_equal(state(bed), "unprotected", "the state")
        before, deadline = sum(traffic.replies), time.monotonic() + seconds
        while time.monotonic() < deadline:
            traffic.expect_progress()
        missed = sum(traffic.replies) - before
        bed.follower.call("ip", "link", "set", UPLINK, "up")
        back = await_return(traffic.run)
        print(f"{missed} replies in {seconds} s without it; {back['summary']}")
        expect(back["unprotected_ms"] >= 1000 * seconds, f"too short a time in {back}")
        expect_equal(state(bed), "protected", "the state")
        expect_equal(bed.follower.named("lighttpd").pid, variant, "the follower's process")


def test_silence_under_load(bed):
    silence_under_load(bed, 1)


def soak_silence_under_load(bed):
    silence_under_load(bed, 30)


def test_packets_dropped_on_the_way(bed):
    """Here the leader's own device keeps its carrier, and the link is idle."""
    run = start_echo(bed, *CONTINUE, "--set", "failure.timeout=1h")
    address = f"{bed.follower.address}/30", "dev", UPLINK
    bed.follower.call("ip", "address", "delete", *address)
    run.until(lambda: run.events("follower-lost"), "the loss")
    expect_echo(run)
    bed.follower.call("ip", "address", "add", *address)
    await_return(run)
    finish_echo(run, LOST)


def test_pages_that_are_gone(bed):
    """The follower has no copy, and the kept ring has gone round many times."""
    options = *CONTINUE, "--set", f"files.local={PAGES}", "--set", "monitor.output=held"
    with switched(bed) as switch, surviving(bed, *options, alarms=2 * LOST) as traffic:
        for _ in range(2):
            with away(switch, traffic.run):
                for size in SIZES:
                    bed.follower.path(PAGES / str(size)).write_bytes(b"")
                goal = sum(traffic.replies) + 300
                traffic.run.until(lambda: sum(traffic.replies) > goal, "replies")
    expect(traffic.run.counter("cache.misses"), "no miss")


def test_processes_that_came_and_went(bed):
    """One reads a local file and one maps a file, which only the leader has, and not for long."""
    folder = WORK / "local"
    bed.install(folder / "other", b"")
    with switched(bed) as switch:
        run = start_shell(bed, "--set", f"files.local={folder}")
        with away(switch, run):
            say(run, f"seq 400000 > {folder}/file; cksum < {folder}/file; cksum {folder}/file")
            say(run, f"python3 -c 'import mmap; print(mmap.mmap(0, 0, prot=1)[-7:])' "
                     f"< {folder}/file; rm {folder}/file")
            say(run, "for i in $(seq 20); do echo $i | cat; done")
            say(run, "(while :; do :; done) & kill -9 $!; wait")
        run.end_input()
        run.finish(0, LOST)
    expect_in("b'400000\\n'", run.stdout(), "the output")
    bed.expect_nothing_left()


def diverge_meanwhile(bed, how, status, alarms):
    library = bed.install(PROGRAMS / "only.so", built(bed, "libgreeting1.so").read_bytes())
    with switched(bed) as switch:
        run = bed.start(["sh", "-c", f"{built(bed, 'stray')} {how}; echo after; read line"],
                        *CONTINUE, "--set", "failure.timeout=2s")
        run.until(run.stdout, "the program to be ready")
        cut(switch, run)
        run.tell(str(library))
        run.until(lambda: "after" in run.stdout(), "the process to end")
        switch.on = True
        run.finish(status, alarms)
    expect_equal(run.events("follower-back"), [], "returns")
    bed.expect_nothing_left()
    return run


def test_divergence_meanwhile(bed):
    run = diverge_meanwhile(bed, "other_call", DIVERGED, [*LOST, "divergence"])
    (report,) = run.events("divergence")
    expect(report["took_effect"], "the report says that the call was prevented")
    expect_in("unlink", report["summary"], "the summary")


def test_variants_failure_meanwhile(bed):
    """The follower ends while it is cut off. Its connector stays, to say why."""
    library = bed.install(PROGRAMS / "only.so", built(bed, "libgreeting1.so").read_bytes())
    with switched(bed) as switch:
        run = bed.start(["sh", "-c", f"{built(bed, 'stray')} alike; echo after; read line"],
                        *CONTINUE)
        run.until(run.stdout, "the program to be ready")
        bed.follower.path(library).unlink()
        cut(switch, run)
        run.tell(str(library))
        run.until(lambda: "after" in run.stdout(), "the process to end")
        switch.on = True
        run.finish(FOLLOWER_LOST, 2 * LOST)
    bed.expect_nothing_left()


def test_follower_that_ends_meanwhile(bed):
    with switched(bed) as switch:
        run = start_echo(bed, *CONTINUE)
        cut(switch, run)
        kill(bed.follower.named("cat").pid)
        until(lambda: len(bed.follower.processes()) == 1, "all but its connector to end", 10)
        switch.on = True
        expect_no_return(bed, run, "had its process")


def expect_no_return(bed, run, reason):
    run.until(lambda: f"cannot catch up, as it {reason}" in run.notices(), "the notice")
    until(lambda: not bed.follower.processes(), "the follower's processes to end")
    until(lambda: not spools(bed), "the spool to be freed")
    finish_echo(run, LOST)
    bed.expect_nothing_left()


def spools(bed):
    try:
        fds = list(Path(f"/proc/{bed.leader.named('dmvx-connector').pid}/fd").iterdir())
        return [status for status in map(os.stat, fds) if stat.S_ISREG(status.st_mode)]
    except FileNotFoundError:
        return spools(bed)


def test_spool_overflows(bed):
    with switched(bed) as switch:
        run = start_echo(bed, *CONTINUE, "--set", "failure.spool=256KiB")
        cut(switch, run)
        (spool,) = until(lambda: spools(bed), "a spool")
        expect_equal((spool.st_nlink, stat.S_IMODE(spool.st_mode)), (0, 0o600), "links and mode")
        run.tell("x" * (4 << 20))
        run.until(lambda: len(run.stdout()) > 4 << 20, "the echo")
        switch.on = True
        expect_no_return(bed, run, "missed more than failure.spool holds")


def reboot(bed, switch, run):
    cut(switch, run)
    bed.follower.stop_daemon()
    for process in bed.follower.processes():
        with contextlib.suppress(ProcessLookupError):
            kill(process.pid)
    expect_echo(run)
    bed.follower.start_daemon()
    switch.on = True


def test_rebooted_follower(bed):
    with switched(bed) as switch:
        run = start_echo(bed, *CONTINUE)
        reboot(bed, switch, run)
        expect_no_return(bed, run, "is no longer running")


def test_away_for_too_long(bed):
    with switched(bed) as switch:
        run = start_echo(bed, *CONTINUE, "--set", "failure.timeout=2s",
                         "--set", "failure.rejoin-timeout=500ms")
        cut(switch, run)
        expect_no_return(bed, run, "was away for longer than failure.rejoin-timeout")


def test_recover_restarts_only_if_it_must(bed):
    with switched(bed) as switch:
        run = start_echo(bed, "--set", "failure.on-follower-loss=recover")
        with away(switch, run):
            expect_echo(run)
        expect_equal(run.events("recovered"), [], "restarts")
        reboot(bed, switch, run)
        run.until(lambda: run.events("recovered"), "the restart")
        finish_echo(run, 2 * LOST)
    bed.expect_nothing_left()


def test_one_of_two(bed):
    second = bed.add_follower()
    with switched(bed, second) as switch:
        run = start_shell(bed)
        with away(switch, run):
            say(run, "seq 500000 | cksum")
            expect_equal(state(bed), "degraded", "the state")
        expect_equal(state(bed), "protected", "the state")
        say(run, "ls / | cksum")
        run.end_input()
        run.finish(0, LOST)
    bed.expect_nothing_left()


def test_idle_processes_hold_nobody_up(bed):
    """Only the follower that stayed was asked about them. Asking in turn would take 0.1 s each."""
    second = bed.add_follower()
    with switched(bed, second) as switch:
        run = start_shell(bed)
        say(run, f"mkfifo {WORK}/fifo; exec 3<>{WORK}/fifo")
        with away(switch, run):
            say(run, "for i in $(seq 40); do read _ <&3 & done; sleep 0.2")
        start = time.monotonic()
        say(run, ": >/dev/null")
        took = time.monotonic() - start
        expect(took < 2, f"the first lockstep call took {took:.1f} s")
        say(run, "seq 40 >&3; wait")
        run.end_input()
        run.finish(0, LOST)


def test_sigterm_meanwhile(bed):
    """The leader waits for nobody. The follower cannot be told, and ends by its own clock."""
    with switched(bed) as switch:
        run = start_echo(bed, *CONTINUE, "--set", "failure.timeout=2s",
                         "--set", "failure.rejoin-timeout=2s")
        cut(switch, run)
        run.signal(signal.SIGTERM)
        run.finish(-signal.SIGTERM, LOST)
        bed.expect_nothing_left()


def test_detach_meanwhile(bed):
    with switched(bed) as switch:
        run = start_echo(bed, *CONTINUE)
        cut(switch, run)
        call(bed.build / "bin/dmvx", "detach", "cat")
        switch.on = True
        until(lambda: not bed.follower.processes(), "the follower's processes to end")
        finish_echo(run, LOST)
    bed.expect_nothing_left()
