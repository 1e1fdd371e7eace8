"""Debian's servers with the configuration that their packages installed."""

import socket
from pathlib import Path

from testbed.checks import Skip, call, expect_equal, need
from testbed.sandbox import WORK, has_other_users


def prepare(program, *folders):
    """Finds the server, and keeps what is written to /etc and the folders inside the sandbox."""
    path = need(program)
    if not has_other_users():
        raise Skip("the server changes user, which takes a real root")
    for folder in "/etc", *folders:
        layers = WORK / "layers" / folder.replace("/", "-")
        for name in "upper", "work":
            (layers / name).mkdir(parents=True)
        call("mount", "-n", "-t", "overlay", "overlay", folder, "-o",
             f"lowerdir={folder},upperdir={layers}/upper,workdir={layers}/work")
    replace("/etc/hosts", f"127.0.0.1 localhost {socket.gethostname()}\n192.0.2.2 client\n")
    replace("/etc/resolv.conf", "nameserver 127.0.0.1\n")
    return path


def replace(path, text):
    Path(path).unlink(missing_ok=True)
    Path(path).write_text(text)


def append(path, text):
    with open(path, "a") as file:
        file.write(text)


def make_folders(owner, *folders):
    """The sandbox starts without those in /run and /var/log."""
    call("install", "-d", "-o", owner, *folders)


def add_user():
    """The user "guest", whose password is the same. Returns the home folder."""
    home = WORK / "guest"
    hashed = call(need("openssl"), "passwd", "-6", "guest").decode().strip()
    call("useradd", "--no-log-init", "-m", "-d", home, "-s", "/bin/sh", "-p", hashed, "guest")
    return home


def start(bed, port, command, *options):
    # In a session of its own, as under systemd: Apache signals its whole process group.
    run = bed.start(command, *options, prefix=["setsid"])
    run.until(lambda: bed.leader.call("ss", "-Hltun", f"sport = :{port}"), "the server to listen")
    return run


def stop(bed, run, status=0):
    """The status is the one with which the server natively answers SIGTERM."""
    expect_equal(run.process.poll(), None, "the server's status before SIGTERM")
    run.process.terminate()
    run.finish(status)
    bed.expect_nothing_left()


def dig(bed, *question):
    """The answer, or what went wrong. These servers answer only their own host at first."""
    return bed.leader.text("sh", "-c", '"$@" || :', "sh", need("dig"), "@127.0.0.1", "+short",
                           "+timeout=30", *question).strip()
