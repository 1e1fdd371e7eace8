"""chrony as a time server, with its seccomp filter. With -x it leaves the clock alone."""

import re
import socket
import time
from pathlib import Path

from testbed.checks import PATIENCE, expect, expect_in

from . import trials
from .common import Service, prepare, replace

CONFIGURATION = Path("/etc/chrony/chrony.conf")
SECONDS_FROM_1900_TO_1970 = 2208988800


class Chrony(Service):
    policy, port = "chrony", 123
    opening = b"\x23"  # NTP's version 4, from a client.

    def __init__(self, bed):
        super().__init__(bed)
        self.command = [prepare("chronyd", "/var/lib"), "-x", "-d", "-F", "1"]
        without_pool = re.sub(r"(?m)^pool .*", "", CONFIGURATION.read_text())
        replace(CONFIGURATION, f"{without_pool}\nlocal stratum 8\nallow\n")

    def is_ready(self):
        return "Loaded seccomp filter" in self.run.stderr()

    def connect(self):
        client = socket.socket(type=socket.SOCK_DGRAM)
        client.settimeout(PATIENCE)
        client.connect(("127.0.0.1", self.port))
        return client

    def work(self):
        with self.connect() as client:
            for _ in range(20):
                client.send(self.opening.ljust(48, b"\0"))
                seconds = int.from_bytes(client.recv(48)[40:44], "big") - SECONDS_FROM_1900_TO_1970
                expect(abs(seconds - time.time()) < PATIENCE, f"the time is not {seconds}")
        expect_in("Stratum         : 8", self.bed.leader.text("chronyc", "tracking"), "the report")

    def reload(self):
        """The new source is a closed port of this host."""
        source = f"127.0.1.{next(self.numbers) % 100}"
        replace("/etc/chrony/sources.d/site.sources", f"server {source} port 9\n")
        expect_in("200 OK", self.bed.leader.text("chronyc", "reload", "sources"), "the reply")
        expect_in(source, self.bed.leader.text("chronyc", "-n", "sources"), "the sources")


def test_another_chrony_as_client(bed):
    with trials.running(Chrony(bed)):
        measured = bed.client.text("sh", "-c", '"$@" 2>&1', "sh", "chronyd", "-x", "-Q",
                                   f"server {bed.leader.address} iburst", "pidfile /run/client.pid")
        expect_in("System clock wrong by", measured, "the client's report")


def test_time(bed):
    trials.serve(Chrony(bed))


def test_learned(bed):
    trials.learn(Chrony(bed))


def test_attacked(bed):
    trials.attack(Chrony(bed))


def soak_time(bed):
    trials.soak(Chrony(bed))
