"""Unbound, answering from local data and resolving other names."""

import signal

from testbed.checks import expect_equal, expect_in

from . import trials
from .common import FAR_ADDRESS, UPSTREAM, Service, dig, prepare, replace, start_name_server


class Unbound(Service):
    policy, port = "unbound", 53
    opening = b"\0\x20"  # The length of a question over TCP.

    def __init__(self, bed):
        super().__init__(bed)
        self.command = [prepare("unbound", "/var/lib"), "-d", "-p"]
        self.helpers.append(start_name_server(bed))
        self.configure()
        # As the service does before it starts the server.
        bed.leader.call("/usr/libexec/unbound-helper", "root_trust_anchor_update")

    def configure(self):
        self.address = f"192.0.2.{next(self.numbers) % 100}"
        replace("/etc/unbound/unbound.conf.d/site.conf", f"""
            server:
                local-data: "www.site.test. A {self.address}"
                local-zone: "test." nodefault
                domain-insecure: "test."
                do-not-query-localhost: no
            forward-zone:
                name: "."
                forward-addr: 127.0.0.1@{UPSTREAM}
        """)

    def is_ready(self):
        return super().is_ready() and dig(self.bed, "www.site.test") == self.address

    def work(self):
        for transport in "+notcp", "+tcp":
            names = [f"{next(self.numbers)}.far.test" for _ in range(10)]
            expect_equal(dig(self.bed, transport, "www.site.test", *names).split(),
                         [self.address] + [FAR_ADDRESS] * len(names), "the answers")
        expect_in("total.num.queries", self.bed.leader.text("unbound-control", "stats"),
                  "the statistics")

    def reload(self):
        self.configure()
        self.run.signal(signal.SIGHUP)
        self.run.until(self.is_ready, "the new answer")


def test_queries(bed):
    trials.serve(Unbound(bed))


def test_learned(bed):
    trials.learn(Unbound(bed))


def test_attacked(bed):
    trials.attack(Unbound(bed))


def soak_queries(bed):
    trials.soak(Unbound(bed))
