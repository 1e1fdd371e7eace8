"""After a divergence the program starts again, and has its listeners back."""

import os
import signal
import socket
import time
from pathlib import Path

from testbed.checks import PATIENCE, Skip, expect, expect_equal, expect_in
from testbed.run import DIVERGED
from testbed.sandbox import WORK, has_other_users

from .common import (PORT, RECOVER, TCP, UDP, ask, attack, connect, converse, dmvx, finish,
                     footprint, is_up, never_refused, start, state, unix)

FILE = WORK / "fragile.sock"
FLAG = WORK / "flag"


def test_every_kind_of_listener(bed):
    ipv6 = socket.AF_INET6, socket.SOCK_STREAM, ("::1", PORT + 1)
    run = start(bed, f"unix={FILE}", "unix=@fragile", f"udp={PORT}", "multicast",
                f"tcp6={PORT + 1}", f"tcp={PORT}")
    servers = {ask()["server"]}
    with never_refused(TCP, ipv6, unix(FILE), unix("@fragile")):
        for request in "hijack", "leak", "hijack":
            attack(run, request)
            servers.add(ask()["server"])
            expect(ask(where=UDP), "no answer over UDP")
    expect_equal(len(servers), 4, "different processes")
    expect_equal(len({event["run"] for event in run.events("start", "recovered")}), 1, "runs")
    finish(bed, run, 3)


def test_set_up_before_bind(bed):
    run = start(bed, "early", "reuseport", f"tcp={PORT}", f"tcp={PORT}", f"tcp={PORT}")
    with never_refused():
        attack(run)
        for _ in range(30):
            expect_equal(ask()["keepalive"], 1, "the option")
    expect_equal(len(bed.leader.text("ss", "-Hltn").splitlines()), 3, "listeners")
    finish(bed, run, 1)


def start_script(bed, first, later, prefix=()):
    """A server whose steps change once FLAG exists."""
    script = f'if [ -e {FLAG} ]; then exec "$0" {later}; else exec "$0" {first}; fi'
    run = bed.start(["sh", "-c", script, bed.build / "tests/recovery/fragile"], *RECOVER,
                    prefix=prefix)
    run.until(is_up, "the server")
    FLAG.touch()
    return run


def test_options_are_the_new_programs(bed):
    run = start_script(bed, f"early tcp={PORT}", f"tcp={PORT}")
    attack(run)
    expect_equal(ask()["keepalive"], 0, "the last generation's option")
    finish(bed, run, 1)


def test_listens_in_another_way(bed):
    run = start_script(bed, f"tcp={PORT}", f"tcp6={PORT}")
    attack(run)
    run.until(lambda: bed.leader.listens(PORT), "the new listener")
    expect(ask(), "no answer")
    finish(bed, run, 1)


def test_port_of_the_kernels_choice(bed):
    run = bed.start([bed.build / "tests/recovery/fragile", "tcp=0"], *RECOVER)

    def own_listener():
        lines = bed.leader.text("ss", "-Hltnp").splitlines()
        return next((line for line in lines if '"fragile"' in line), None)

    for _ in range(11):
        port = int(run.until(own_listener, "the server").split()[3].split(":")[1])
        attack(run, where=(*TCP[:2], ("127.0.0.1", port)))
    expect(len(bed.leader.text("ss", "-Hltn").splitlines()) <= 10, "old listeners pile up")


def test_probe_of_a_listed_back_end(bed):
    """Such a connect takes the fast path, but not while it would reach a kept listener."""
    run = start(bed, f"probe={PORT}", f"tcp={PORT}",
                options=[*RECOVER, f"--set=network.peers=127.0.0.1:{PORT}"])
    attack(run)
    expect_equal(run.events("start-failed"), [], "the failed starts")
    finish(bed, run, 1)


def test_serves_without_a_bind(bed):
    """It is given its socket, as by systemd, and no longer wants the listener that was kept.

    Were its divergences taken for failed starts, five requests would end the service.
    """
    give = ("import os, socket, sys; listener = socket.create_server(('127.0.0.1', %d));"
            "os.dup2(listener.fileno(), 9); os.execv(sys.argv[1], sys.argv[1:])" % PORT)
    run = start_script(bed, f"given=9 tcp={PORT + 1}", "given=9", ["python3", "-c", give])
    for _ in range(6):
        ask("hijack")
        expect(ask(), "no answer")
    expect_equal(run.events("start-failed"), [], "the failed starts")
    finish(bed, run, 6)


def test_socket_file_keeps_its_mode(bed):
    """A limit that the manual names: the new program's umask does not reach a kept file."""
    script = f'[ -e {FLAG} ] && umask 077; exec "$0" unix={FILE} tcp={PORT}'
    run = bed.start(["sh", "-c", f"umask 0; {script}", bed.build / "tests/recovery/fragile"],
                    *RECOVER)
    run.until(is_up, "the server")
    FLAG.touch()
    attack(run)
    expect_equal(FILE.stat().st_mode & 0o777, 0o777, "the mode")
    finish(bed, run, 1)


def test_not_for_another_network_namespace(bed):
    """A child that binds the same addresses there must neither get nor displace a listener."""
    run = start_script(bed, f"unix=@apart tcp={PORT}", f"apart={PORT} unix=@apart tcp={PORT}")
    with connect() as attacker, connect() as waiting:
        converse(attacker, "hijack")
        expect(converse(waiting), "the client in the backlog got no answer")
    expect(ask(where=unix("@apart")), "no answer on the abstract socket")
    expect_equal(run.events("start-failed"), [], "the failed starts")
    finish(bed, run, 1)


def test_dmvxd_is_still_full(bed):
    """The last generation's follower has the only place, and is slow to go."""
    bed.follower.stop_daemon()
    bed.follower.start_daemon(options=["--max-runs=1"])
    run = start(bed, options=[*RECOVER, "--follower=local",
                              "--set=failure.on-follower-loss=continue"])
    old = bed.follower.named("fragile").tracer
    bed.follower.kill(old, signal.SIGSTOP)
    ask("hijack")
    run.until(lambda: "--max-runs" in bed.follower.output.read_text(), "dmvxd to refuse")
    bed.follower.kill(old, signal.SIGCONT)
    run.until(lambda: run.events("recovered"), "the recovery")
    expect_equal(state(bed)["state"], "protected", "the state")
    finish(bed, run, 1)


def test_dmvxd_stays_full(bed):
    """The wait for a place is bounded. Another run has taken it here."""
    run = start(bed, options=[*RECOVER, "--follower=local", "--set=failure.timeout=1s",
                              "--set=failure.on-follower-loss=continue"])
    bed.follower.stop_daemon()
    bed.follower.start_daemon(options=["--max-runs=1"])
    other = bed.start(["sh", "-c", "echo ready; exec cat"])
    other.until(other.stdout, "the other run")
    attack(run)
    expect_in("--max-runs", run.events("follower-lost")[0]["summary"], "the loss")
    other.end_input()
    other.finish(0)
    run.signal(signal.SIGTERM)
    run.finish(0, ["divergence", "follower-lost"])


def test_not_for_another_user(bed):
    if not has_other_users():
        raise Skip("there is no second user here")
    run = start_script(bed, f"tcp={PORT}", f"user=65534 tcp={PORT}")
    ask("hijack")
    run.until(lambda: "Address already in use" in run.stderr(), "the bind to fail")


def test_child_that_outlives_the_main_process(bed):
    run = bed.start(["sh", "-c", "sleep 0.2 & exit 3"], *RECOVER)
    run.finish(3)
    bed.expect_nothing_left()
    expect_equal([event["status"] for event in run.events("exit")], [3], "the exit events")


def test_daemon(bed):
    pid_file = WORK / "pid"
    user = ["user=65534"] if has_other_users() else []
    run = start(bed, "daemon", f"pidfile={pid_file}", f"lock={WORK}/lock", f"tcp={PORT}", *user)
    with never_refused():
        attack(run)
        attack(run)
    reply = ask()
    expect_equal(reply["uid"], 65534 if user else 0, "the user")
    expect_equal(int(pid_file.read_text()), reply["server"], "the pid file")
    expect_equal(state(bed)["pid"], reply["server"], "the pid in dmvx status")
    run.signal(signal.SIGHUP)
    run.until(lambda: ask()["hangups"], "the signal to be passed on")
    finish(bed, run, 2)


def test_daemon_on_a_crowded_host(bed):
    """Each process forks and ends in less time than it takes dmvx-run to look through /proc."""
    crowd = [os.posix_spawn("/bin/true", ["true"], {}) for _ in range(500)]
    run = start(bed, *["daemon"] * 10, f"tcp={PORT}")
    for pid in crowd:
        os.waitpid(pid, 0)
    expect_equal(state(bed)["pid"], ask()["server"], "the main process")
    finish(bed, run, 0)


def test_other_files_stay(bed):
    pid_file = WORK / "pid"
    run = start(bed, f"pidfile={pid_file}", f"tcp={PORT}")
    pid_file.write_text(f"{os.getpid()}\n")
    ask("hijack")
    run.until(lambda: "File exists" in run.stderr(), "the program to find the file")
    expect_equal(int(pid_file.read_text()), os.getpid(), "another's pid file")


def test_status_is_passed_on(bed):
    for end, status in (lambda: ask("exit"), 7), (lambda: os.kill(ask()["server"], 9), -9):
        run = start(bed)
        attack(run)
        end()
        run.finish(status, ["divergence"])
        bed.expect_nothing_left()


def test_killed_parent(bed):
    run = start(bed)
    run.signal(signal.SIGKILL)
    run.finish(-signal.SIGKILL)
    bed.expect_nothing_left()


def test_notify(bed):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        manager.bind(str(WORK / "notify"))
        manager.setsockopt(socket.SOL_SOCKET, socket.SO_PASSCRED, 1)
        manager.settimeout(PATIENCE)
        run = start(bed, "notify=MAINPID=1\nREADY=1", f"tcp={PORT}",
                    prefix=["env", f"NOTIFY_SOCKET={WORK}/notify"])
        dmvx(bed, "restart", "fragile")
        ask()
        finish(bed, run, 0)
        for wanted in b"READY=1", b"READY=1", b"STOPPING=1":
            text, [(_, _, sender)], _, _ = manager.recvmsg(100, 100)
            expect_equal((text, int.from_bytes(sender[:4], "little")), (wanted, run.pid),
                         "the message and its sender")


def test_rate(bed):
    run = start(bed, f"udp={PORT}", f"tcp={PORT}", options=[*RECOVER, "--set=failure.recoveries=1"])
    attack(run)
    ask("hijack")
    run.until(lambda: "a restart waits" in run.notices(), "the wait")
    now = state(bed)
    expect_equal((now["state"], now["recoveries"]), ("recovering", 1), "the state")
    with connect() as waiting:
        run.signal(signal.SIGTERM)
        run.finish(-signal.SIGTERM, ["divergence"] * 2)
        expect_equal(converse(waiting), {}, "what a client in the backlog gets")
    bed.expect_nothing_left()


def test_failure_during_recovery(bed):
    run = start(bed, f"refuse={FLAG}", f"udp={PORT}", f"tcp={PORT}")
    FLAG.touch()
    ask("hijack")
    run.until(lambda: run.events("start-failed"), "a start to fail")
    with connect() as waiting, connect(UDP) as datagrams:
        datagrams.send(b"hello\n")
        FLAG.unlink()
        expect(converse(waiting), "the client that waited got no answer")
        expect_in("server=", datagrams.recv(200).decode(), "the answer to a waiting datagram")
    finish(bed, run, 1)


def test_never_starts_again(bed):
    run = start(bed, f"diverge={FLAG}", f"tcp={PORT}")
    FLAG.touch()
    ask("hijack")
    run.finish(DIVERGED, ["divergence"] * 6)
    expect_in("giving up", run.stderr(), "standard error")
    expect(not run.events("recovered"), "a recovery was logged")
    bed.expect_nothing_left()


def test_sigterm_at_any_moment(bed):
    for delay in range(0, 120, 15):
        run = start(bed)
        with connect() as connection:
            connection.send(b"hijack\n")
            time.sleep(delay / 1000)
        run.signal(signal.SIGTERM)
        expect(run.wait() in (0, DIVERGED, -signal.SIGTERM), "an unlikely status")
        expect_equal(run.events("start-failed"), [], "the failed starts")
        bed.expect_nothing_left()


def layout_of(pid):
    lines = Path(f"/proc/{pid}/maps").read_text().splitlines()
    return [line.split("-")[0] for line in lines if " r-xp " in line]


def recover_often(bed, times):
    run = start(bed, f"unix={FILE}", f"udp={PORT}", f"tcp={PORT}")
    addresses, footprints = [], []
    for _ in range(times):
        ask("hijack")
        addresses += layout_of(run.until(ask, "the next generation")["server"])
        footprints.append((*footprint(run.pid), *footprint(bed.follower.daemon_pid)))
    expect_equal(len(set(addresses)), len(addresses), "different addresses of code")
    early, late = (list(map(min, zip(*part))) for part in (footprints[5:10], footprints[-5:]))
    print(f"descriptors and KiB of dmvx-run and dmvxd: {early}, and then {late}")
    for before, after, slack in zip(early, late, (0, 64, 0, 64)):
        expect(after <= before + slack, f"grown from {early} to {late}")
    finish(bed, run, times)


def test_twenty_recoveries(bed):
    recover_often(bed, 20)


def soak_thousand_recoveries(bed):
    recover_often(bed, 1000)
