"""OpenSSH's server, with PAM and its sandbox."""

import signal
from pathlib import Path

from testbed.checks import call, expect, expect_equal, expect_in, need
from testbed.sandbox import WORK
from testbed.servers import page

from .common import add_user, make_folders, prepare, start, stop

KEY = WORK / "identity"
OPTIONS = ["-F", "none", "-i", KEY, "-oBatchMode=yes", "-oStrictHostKeyChecking=accept-new",
           f"-oUserKnownHostsFile={WORK}/known_hosts"]


def make_keys(home):
    for key in Path("/etc/ssh").glob("ssh_host_*"):
        key.unlink()
    for key in KEY, "/etc/ssh/ssh_host_ed25519_key":
        call("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key)
    call("install", "-D", "-m", "644", f"{KEY}.pub", home / ".ssh/authorized_keys")


def test_sessions(bed):
    sshd = prepare("sshd")
    make_keys(add_user())
    make_folders("root", "/run/sshd")
    run = start(bed, 22, [sshd, "-D", "-e", "-oLogLevel=DEBUG3"], "--policy", "sshd")
    target = f"guest@{bed.leader.address}"

    def ssh(*words):
        return bed.client.text(need("ssh"), *OPTIONS, target, *words)

    expect_equal(ssh("id -un"), "guest\n", "the user")
    # It goes on without its sandbox if that is refused, and says so only in its debug log.
    expect_in("attaching seccomp filter", run.stderr(), "the log")
    expect("prctl(PR_SET_" not in run.stderr(), "sshd could not set up its sandbox")
    expect_in("/dev/pts/", ssh("-tt", "tty"), "the terminal's name")
    (WORK / "sent").write_bytes(page(1 << 20))
    (WORK / "batch").write_text(f"put {WORK}/sent file\nget file {WORK}/back\n")
    bed.client.call("sftp", *OPTIONS, "-b", WORK / "batch", target)
    expect_equal((WORK / "back").read_bytes(), page(1 << 20), "the file")
    run.signal(signal.SIGHUP)
    run.until(lambda: run.stderr().count("listening on 0.0.0.0") == 2, "the reload")
    expect_equal(ssh("id -un"), "guest\n", "the user")
    stop(bed, run)
