"""Unbound, answering from local data."""

import signal

from testbed.checks import expect_equal

from .common import dig, prepare, replace, start, stop


def configure(address):
    """Its own questions about the root's keys go to a closed port of this host."""
    replace("/etc/unbound/unbound.conf.d/site.conf", f"""
        server:
            local-data: "www.site.test. A {address}"
        forward-zone:
            name: "."
            forward-addr: 127.0.0.1@5353
    """)


def test_queries(bed):
    unbound = prepare("unbound", "/var/lib")
    configure("192.0.2.80")
    # As the service does before it starts the server.
    bed.leader.call("/usr/libexec/unbound-helper", "root_trust_anchor_update")
    run = start(bed, 53, [unbound, "-d", "-p"])
    for transport in ["+notcp", "+tcp"] * 5:
        expect_equal(dig(bed, transport, "www.site.test"), "192.0.2.80", "the answer")
    configure("192.0.2.81")
    run.signal(signal.SIGHUP)
    run.until(lambda: dig(bed, "www.site.test") == "192.0.2.81", "the new answer")
    stop(bed, run)
