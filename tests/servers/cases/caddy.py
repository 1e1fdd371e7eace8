"""Caddy, which is written in Go."""

from pathlib import Path

from testbed.clients import expect_page, wrk
from testbed.servers import PAGES, publish

from .common import prepare, replace, start, stop

CONFIGURATION = Path("/etc/caddy/Caddyfile")


def test_pages(bed):
    caddy = prepare("caddy")
    data = publish(bed, "page.html", 100 << 10)
    run = start(bed, 80, [caddy, "run", "--config", CONFIGURATION])
    expect_page(bed, "", Path("/usr/share/caddy/index.html").read_bytes(), port=80)
    replace(CONFIGURATION, CONFIGURATION.read_text().replace("/usr/share/caddy", str(PAGES)))
    bed.leader.call(caddy, "reload", "--config", CONFIGURATION)
    expect_page(bed, "page.html", data, port=80)
    wrk(bed, "page.html", 1, port=80)
    stop(bed, run)
