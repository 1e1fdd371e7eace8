"""HAProxy with a master and a worker, in front of a native lighttpd."""

import signal

from testbed.clients import expect_page, wrk
from testbed.servers import HTTP, lighttpd, publish

from .common import append, make_folders, prepare, start, stop

CONFIGURATION = "/etc/haproxy/haproxy.cfg"


def test_proxy(bed):
    haproxy = prepare("haproxy", "/var/lib")
    make_folders("haproxy", "/run/haproxy")
    data = publish(bed, "page.html", 100 << 10)
    origin = lighttpd(bed).start(bed, protected=False)
    append(CONFIGURATION, f"listen site\n bind :80\n server a {bed.leader.address}:{HTTP} check\n")
    run = start(bed, 80, [haproxy, "-Ws", "-f", CONFIGURATION, "-S", "/run/haproxy-master.sock"])
    expect_page(bed, "page.html", data, port=80)
    wrk(bed, "page.html", 1, port=80)
    append(CONFIGURATION, " bind :81\n")
    run.signal(signal.SIGUSR2)
    run.until(lambda: "Former worker" in run.stderr(), "the old worker to end")
    expect_page(bed, "page.html", data, port=81)
    origin.process.kill()
    origin.wait()
    stop(bed, run)
