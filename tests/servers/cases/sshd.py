"""OpenSSH's server, with PAM and its sandbox."""

import signal
from pathlib import Path

from testbed.checks import call, expect, expect_equal, expect_in, need
from testbed.sandbox import WORK
from testbed.servers import page

from . import trials
from .common import Service, add_user, make_folders, prepare

KEY = WORK / "identity"
OPTIONS = ["-F", "none", "-i", KEY, "-oStrictHostKeyChecking=accept-new",
           f"-oUserKnownHostsFile={WORK}/known_hosts"]
ASKPASS = WORK / "askpass"


def make_keys(home):
    for key in Path("/etc/ssh").glob("ssh_host_*"):
        key.unlink()
    for key in KEY, "/etc/ssh/ssh_host_ed25519_key":
        call("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key)
    call("install", "-D", "-m", "644", f"{KEY}.pub", home / ".ssh/authorized_keys")


class Sshd(Service):
    policy, port = "sshd", 22

    def __init__(self, bed):
        super().__init__(bed)
        self.command = [prepare("sshd"), "-D", "-e"]
        make_keys(add_user())
        make_folders("root", "/run/sshd")
        self.target = f"guest@{bed.leader.address}"
        bed.install(ASKPASS, b"#!/bin/sh\necho guest\n", 0o755)
        (WORK / "sent").write_bytes(page(1 << 20))
        (WORK / "batch").write_text(f"put {WORK}/sent file\nls -l\nget file {WORK}/back\n")

    def connect(self):
        """After the two greetings, the process in the sandbox does the reading."""
        client = super().connect()
        client.sendall(b"SSH-2.0-client\r\n")
        with client.makefile("rb", buffering=0) as stream:
            expect_in("SSH-2.0", stream.readline().decode(), "the greeting")
            expect(stream.read(1), "the server offers no algorithms")
        return client

    def ssh(self, *words):
        return self.bed.client.text("env", f"SSH_ASKPASS={ASKPASS}", "SSH_ASKPASS_REQUIRE=force",
                                    need("ssh"), *OPTIONS, self.target, *words)

    def work(self):
        expect_equal(self.ssh("-oPubkeyAuthentication=no", "id -un"), "guest\n", "the user")
        expect_in("/dev/pts/", self.ssh("-tt", "bash -lic tty"), "the terminal's name")
        (WORK / "back").unlink(missing_ok=True)
        self.bed.client.call("sftp", *OPTIONS, "-b", WORK / "batch", self.target)
        expect_equal((WORK / "back").read_bytes(), page(1 << 20), "the file")

    def reload(self):
        self.signal_until(signal.SIGHUP, self.run.stderr, "listening on 0.0.0.0")


def test_sandbox_kills(bed):
    sshd = Sshd(bed)
    trials.start_planted(sshd, protected=True)
    expect(not trials.set_off(sshd, b"f"), "the forbidden call was made")
    expect_equal(sshd.ssh("id -un"), "guest\n", "the user")
    expect("Bad packet" not in sshd.run.stderr(), "the process outlived the forbidden call")
    sshd.stop()


def test_sessions(bed):
    trials.serve(Sshd(bed))


def test_learned(bed):
    trials.learn(Sshd(bed))


def test_attacked(bed):
    trials.attack(Sshd(bed))


def soak_sessions(bed):
    trials.soak(Sshd(bed))
