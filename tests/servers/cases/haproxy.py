"""HAProxy with a master and a worker, in front of a native lighttpd."""

import contextlib
import signal
import socket
from pathlib import Path

from testbed.checks import PATIENCE, call, expect_in
from testbed.clients import expect_page, wrk
from testbed.sandbox import WORK
from testbed.servers import (CERTIFICATE, HTTP, HTTPS, TLS_KEY, lighttpd, make_certificate,
                             publish)

from . import trials
from .common import Service, append, make_folders, prepare

CONFIGURATION = "/etc/haproxy/haproxy.cfg"
JAILED_LOG = Path("/var/lib/haproxy/dev/log")
MASTER = "/run/haproxy-master.sock"


def administer(command, path="/run/haproxy/admin.sock"):
    with socket.socket(socket.AF_UNIX) as admin:
        admin.settimeout(PATIENCE)
        admin.connect(path)
        admin.sendall(f"{command}\n".encode())
        admin.shutdown(socket.SHUT_WR)
        return admin.makefile().read()


class Haproxy(Service):
    policy, port = "haproxy", 80

    def __init__(self, bed):
        super().__init__(bed)
        self.command = [prepare("haproxy", "/var/lib"), "-Ws", "-f", CONFIGURATION, "-S", MASTER]
        make_folders("haproxy", "/run/haproxy")
        # As its unit does, since it logs from inside its new root.
        bed.install(JAILED_LOG, b"")
        call("mount", "-n", "--bind", "/dev/log", JAILED_LOG)
        make_certificate(bed)
        (WORK / "site.pem").write_text(CERTIFICATE.read_text() + TLS_KEY.read_text())
        self.page = publish(bed, "page.html", 100 << 10)
        self.helpers.append(lighttpd(bed).start(bed, protected=False))
        append(CONFIGURATION, f"listen site\n bind :80\n bind :{HTTPS} ssl crt {WORK}/site.pem\n"
                              f" server a {bed.leader.address}:{HTTP} check\n")

    def is_ready(self):
        """The master then executes itself, and ignores signals until it answers again."""
        with contextlib.suppress(ConnectionError):
            return "Loading success" in self.run.stderr() and administer("show proc", MASTER)

    def work(self):
        expect_page(self.bed, "page.html?[1-20]", self.page * 20, port=80)
        expect_page(self.bed, "page.html", self.page, port=HTTPS)
        expect_in("site,a,", administer("show stat"), "the statistics")

    def reload(self):
        port = 1000 + next(self.numbers)
        append(CONFIGURATION, f" bind :{port}\n")
        self.signal_until(signal.SIGUSR2, self.run.stderr, "Former worker")
        expect_page(self.bed, "page.html", self.page, port=port)


def test_addresses_for_the_administrator(bed):
    with trials.running(Haproxy(bed)):
        expect_in("0x", administer("show sess"), "the sessions")
        expect_in("0x", administer("@1 show sess", MASTER), "the sessions, by the master")


def test_load(bed):
    with trials.running(Haproxy(bed)):
        wrk(bed, "page.html", 1, port=80)


def test_proxy(bed):
    trials.serve(Haproxy(bed))


def test_learned(bed):
    trials.learn(Haproxy(bed))


def test_attacked(bed):
    trials.attack(Haproxy(bed))


def soak_proxy(bed):
    trials.soak(Haproxy(bed))
