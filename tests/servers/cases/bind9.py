"""BIND, serving a zone and resolving other names."""

import signal
from pathlib import Path

from testbed.checks import expect_equal, expect_in
from testbed.run import DIVERGED

from . import trials
from .common import (FAR_ADDRESS, MESSAGES, UPSTREAM, Service, append, dig, make_folders, prepare,
                     replace, start_name_server)

OPTIONS = Path("/etc/bind/named.conf.options")


class Bind(Service):
    policy, port = "bind9", 53

    def __init__(self, bed):
        super().__init__(bed)
        self.command = [prepare("named", "/var/lib"), "-f", "-u", "bind"]
        make_folders("bind", "/run/named", "/var/cache/bind")
        replace(OPTIONS, OPTIONS.read_text().replace(
            "options {", f"options {{ forward only; forwarders {{ 127.0.0.1 port {UPSTREAM}; }};"
                         'validate-except { "test"; };'))
        append("/etc/bind/named.conf.local", 'zone "site.test" { type primary; '
                                             'file "/etc/bind/db.site"; };\n')
        self.helpers.append(start_name_server(bed))
        self.serial = 0
        self.change_zone()

    def change_zone(self):
        self.serial += 1
        self.address = f"192.0.2.{self.serial % 100}"
        replace("/etc/bind/db.site", f"$TTL 60\n@ SOA www root {self.serial} 60 60 60 60\n"
                                     f"@ NS www\nwww A {self.address}\n")

    def is_ready(self):
        return super().is_ready() and dig(self.bed, "www.site.test") == self.address

    def work(self):
        for transport in "+notcp", "+tcp":
            names = [f"{next(self.numbers)}.far.test" for _ in range(10)]
            expect_equal(dig(self.bed, transport, "www.site.test", *names).split(),
                         [self.address] + [FAR_ADDRESS] * len(names), "the answers")
        expect_in(self.address, dig(self.bed, "site.test", "AXFR"), "the zone's transfer")
        self.run.until(lambda: "client @0x" in MESSAGES.read_text(), "an address in the log")
        expect_in("server is up", self.bed.leader.text("rndc", "status"), "rndc's report")

    def reload(self):
        self.change_zone()
        self.run.signal(signal.SIGHUP)
        self.run.until(self.is_ready, "the new answer")


def test_queries(bed):
    trials.serve(Bind(bed))


def test_an_alarm_names_the_policy(bed):
    bind = Bind(bed)
    bind.start(wrapper=["env"])
    dig(bed, "site.test", "AXFR")
    bind.run.finish(DIVERGED, ["divergence"])
    expect_in("try --policy bind9", bind.run.stderr(), "the alarm")


def test_learned(bed):
    trials.learn(Bind(bed))


def test_attacked(bed):
    trials.attack(Bind(bed))


def soak_queries(bed):
    trials.soak(Bind(bed))
