"""dmvx status and dmvx detach."""

import json
import os
import signal
import socket
import sys
from pathlib import Path

from testbed.checks import PATIENCE, expect, expect_equal, expect_in, need, until
from testbed.run import Run
from testbed.sandbox import WORK

from .common import as_user, dmvx, output, share_build

ODD_NAME = os.fsdecode(b'a"b\\c\nd\x1b[31m\xff}{,\xc3\xa9')

# Sends a request to a socket, and prints the answer.
ASK = r"""
import contextlib, socket, sys
with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as client:
    client.connect("\0" + sys.argv[1])
    with contextlib.suppress(ConnectionError):
        client.send(sys.argv[2].encode())
        print(client.recv(65536).decode(), end="")
"""


def expect_echo(run, line):
    run.tell(line)
    run.until(lambda: run.stdout().endswith(line), "the echo")


def start(bed, name, *options):
    run = bed.start(["cat"], "--name", name, *options)
    expect_echo(run, "ready\n")
    return run


def listed(bed, status=0, prefix=()):
    return json.loads(dmvx(bed, "status", "--json", status=status, prefix=prefix))["runs"]


def states(bed, status=0, prefix=()):
    return {run["name"]: run["state"] for run in listed(bed, status, prefix)}


def address(run):
    return f"dmvx-run/{run['uid']}/{run['run']}"


def monitor_of(run):
    return int(Path(f"/proc/{run.pid}/status").read_text().partition("TracerPid:")[2].split()[0])


def test_lists(bed):
    expect_equal(dmvx(bed, "status"), "No runs.\n", "the empty table")
    run = start(bed, "web")
    (entry,) = listed(bed)
    expect_equal((entry["run"], entry["pid"]), (run.events("start")[0]["run"], run.pid), "the run")
    expect(entry["stats"]["calls"]["lockstep"] > 0, "no calls are counted")
    expect_equal(dmvx(bed, "status", "web").splitlines()[1].split(),
                 [entry["run"], "protected", "1", "of", "1", str(run.pid), "0", "web"], "the row")
    expect_in('named "mail"', dmvx(bed, "status", "mail", status=1), "the complaint")
    run.end_input()
    run.finish()
    expect_equal(listed(bed), [], "runs after the exit")


def test_usage(bed):
    for words in (["status", "--json", "--prometheus"], ["status", "a", "b"], ["status", "-x"],
                  ["detach"], ["detach", "--all"]):
        expect_in("--help", dmvx(bed, *words, status=2), "the complaint")
    for command in "status", "detach":
        expect_in(f"Usage: dmvx {command}", dmvx(bed, command, "--help"), "the help")


def test_detach(bed):
    web, _ = start(bed, "web"), start(bed, "mail")
    for _ in range(2):
        dmvx(bed, "detach", "web")
    expect_equal(states(bed, 1), {"web": "unprotected", "mail": "protected"}, "the states")
    dmvx(bed, "status", "mail")
    expect_in("as dmvx detach asks (uid 0", web.notices(), "the notices")
    expect_echo(web, "still here\n")
    web.end_input()
    web.finish()


def test_detach_shared_name(bed):
    first, second = start(bed, "web"), start(bed, "web")
    expect_in("2 runs are named", dmvx(bed, "detach", "web", status=1), "the complaint")
    expect_in("no run", dmvx(bed, "detach", "mail", status=1), "the complaint")
    dmvx(bed, "detach", first.events("start")[0]["run"])
    expect_equal({run["pid"]: run["state"] for run in listed(bed, 1)},
                 {first.pid: "unprotected", second.pid: "protected"}, "the states")


def test_degraded(bed):
    follower = bed.add_follower()
    run = start(bed, "web", "--follower", "local", "--set", "failure.on-follower-loss=continue")
    for process in follower.processes():
        try:
            os.kill(process.pid, signal.SIGKILL)
        except ProcessLookupError:
            pass
    run.until(lambda: run.events("follower-lost"), "the loss")
    (entry,) = listed(bed, 1)
    expect_equal((entry["state"], [peer["live"] for peer in entry["followers"]]),
                 ("degraded", [False, True]), "the state")


def test_killed_monitor(bed):
    run = start(bed, "web")
    os.kill(monitor_of(run), signal.SIGKILL)
    run.wait()
    until(lambda: "dmvx-run/" not in Path("/proc/net/unix").read_text(), "the socket to go")
    expect_equal(listed(bed), [], "the runs")


def test_program_cannot_detach_itself(bed):
    script = 'read -r id; "$0" detach web; "$1" -I -c "$2" "$id" detach; echo; cat'
    run = bed.start(["sh", "-c", script, bed.build / "bin/dmvx", sys.executable, ASK],
                    "--name", "web")
    run.until(lambda: run.events("start"), "the start")
    run.tell(address({"uid": 0, **run.events("start")[0]}) + "\n")
    run.until(lambda: run.stdout().endswith("\n"), "both attempts")
    for text in run.stdout(), run.stderr():
        expect_in("does not answer its own program", text, "the refusal")
    expect_equal(states(bed), {"web": "protected"}, "the states")


def test_asker_has_ended(bed):
    """It could have been the program's child, which left the connection to its parent."""
    monitor = monitor_of(start(bed, "web", "--set", "failure.timeout=10m"))
    (entry,) = listed(bed)
    os.kill(monitor, signal.SIGSTOP)
    until(lambda: ") T " in Path(f"/proc/{monitor}/stat").read_text(), "the monitor to stop")
    with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as client:
        if not (child := os.fork()):
            os._exit(client.connect_ex("\0" + address(entry)))
        os.waitid(os.P_PID, child, os.WEXITED | os.WNOWAIT)
        client.send(b"detach")
        os.kill(monitor, signal.SIGCONT)
        client.settimeout(PATIENCE)
        expect_in("does not answer", client.recv(65536).decode(), "the answer")
    expect_equal(states(bed), {"web": "protected"}, "the states")


def test_detach_while_busy(bed):
    script = "while [ ! -e stop ]; do echo $(echo busy | cat); done"
    run = bed.start(["sh", "-c", script], "--name", "web", prefix=["env", "-C", WORK])
    run.until(run.stdout, "the first line")
    dmvx(bed, "detach", "web")
    before = len(run.stdout())
    run.until(lambda: len(run.stdout()) > before + 10, "more lines")
    (WORK / "stop").touch()
    run.finish()
    expect_equal(set(run.stdout().splitlines()), {"busy"}, "the lines")


def test_other_users(bed):
    owner, stranger = as_user(4001), as_user(4002)
    share_build(bed)
    run = Run(bed.build, WORK, [bed.build / "bin/dmvx-run", "--log", WORK / "log", "cat"], None,
              owner)
    expect_echo(run, "ready\n")
    expect_equal(listed(bed, prefix=stranger), [], "a stranger's list")
    dmvx(bed, "detach", "cat", status=1, prefix=stranger)
    (entry,) = listed(bed)
    for request in "show", "detach":
        expect_equal(output(*stranger, sys.executable, "-c", ASK, address(entry), request), "",
                     "the answer to a stranger")
    expect_equal(states(bed, prefix=owner), {"cat": "protected"}, "the owner's list")
    dmvx(bed, "detach", "cat", prefix=owner)
    expect_equal(states(bed, 1), {"cat": "unprotected"}, "root's list")


def test_socket_in_anothers_name(bed):
    with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as impostor:
        impostor.bind("\0" + address({"uid": 4001, "run": "0" * 16}))
        impostor.listen()
        expect_equal(listed(bed), [], "the runs")


def test_silent_and_odd_clients(bed):
    run = start(bed, "web")
    (entry,) = listed(bed)
    clients = [socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) for _ in range(40)]
    for client in clients:
        client.settimeout(PATIENCE)
        client.connect("\0" + address(entry))
    clients[-1].send(b"detach" * 1000)
    expect_in("does not know", clients[-1].recv(4096).decode(), "the answer")
    expect_echo(run, "still here\n")
    expect_equal(states(bed), {"web": "protected"}, "the states")


def test_odd_name(bed):
    start(bed, ODD_NAME)
    table = dmvx(bed, "status")
    expect(len(table.splitlines()) == 2 and "\x1b" not in table, f"raw text in {table!r}")
    dmvx(bed, "detach", ODD_NAME)
    expect_in(r'dmvx_protected{name="a\"b\\', dmvx(bed, "status", "--prometheus", status=1),
              "the metrics")


def test_promtool(bed):
    check = need("promtool"), "check", "metrics"
    output(*check, text=dmvx(bed, "status", "--prometheus"))
    for name in "web", "web", ODD_NAME, "\\":
        start(bed, name)
    output(*check, text=dmvx(bed, "status", "--prometheus"))
