"""chrony as a time server, with its seccomp filter. With -x it leaves the clock alone."""

import re
from pathlib import Path

from testbed.checks import expect_in

from .common import prepare, replace, start, stop

CONFIGURATION = Path("/etc/chrony/chrony.conf")


def test_time(bed):
    chronyd = prepare("chronyd", "/var/lib")
    without_pool = re.sub(r"(?m)^pool .*", "", CONFIGURATION.read_text())
    replace(CONFIGURATION, f"{without_pool}\nlocal stratum 8\nallow {bed.client.address}\n")
    run = start(bed, 123, [chronyd, "-x", "-d", "-F", "1"])
    measured = bed.client.text("sh", "-c", '"$@" 2>&1', "sh", chronyd, "-x", "-Q",
                               f"server {bed.leader.address} iburst", "pidfile /run/client.pid")
    expect_in("System clock wrong by", measured, "the client's report")
    replace("/etc/chrony/sources.d/site.sources", f"server {bed.client.address}\n")
    expect_in("200 OK", bed.leader.text("chronyc", "reload", "sources"), "the reply")
    expect_in(bed.client.address, bed.leader.text("chronyc", "-n", "sources"), "the sources")
    stop(bed, run)
