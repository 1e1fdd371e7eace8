"""BIND, serving a zone."""

import signal
from pathlib import Path

from testbed.checks import expect_equal, expect_in

from .common import append, dig, make_folders, prepare, replace, start, stop

OPTIONS = Path("/etc/bind/named.conf.options")


def write_zone(serial):
    replace("/etc/bind/db.site", f"$TTL 60\n@ SOA www root {serial} 60 60 60 60\n@ NS www\n"
                                 f"www A 192.0.2.{serial}\n")


def test_queries(bed):
    named = prepare("named", "/var/lib")
    make_folders("bind", "/run/named", "/var/cache/bind")
    # Its own questions about the root's keys go to a closed port of this host.
    replace(OPTIONS, OPTIONS.read_text().replace(
        "options {", "options { forward only; forwarders { 127.0.0.1 port 5353; };"))
    append("/etc/bind/named.conf.local", 'zone "site.test" { type primary; '
                                         'file "/etc/bind/db.site"; };\n')
    write_zone(80)
    run = start(bed, 53, [named, "-f", "-u", "bind"], "--policy", "bind9")
    run.until(lambda: dig(bed, "www.site.test") == "192.0.2.80", "the zone")
    for transport in ["+notcp", "+tcp"] * 5:
        expect_equal(dig(bed, transport, "www.site.test"), "192.0.2.80", "the answer")
    expect_in("192.0.2.80", dig(bed, "site.test", "AXFR"), "the zone's transfer")
    write_zone(81)
    run.signal(signal.SIGHUP)
    run.until(lambda: dig(bed, "www.site.test") == "192.0.2.81", "the new answer")
    stop(bed, run)
