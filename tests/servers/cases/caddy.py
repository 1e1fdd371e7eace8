"""Caddy, which is written in Go. It calls no libc, so no bug can be planted by preloading."""

from pathlib import Path

from testbed.checks import expect_equal
from testbed.clients import expect_page, fetch, h2load
from testbed.servers import CERTIFICATE, HTTP, HTTPS, PAGES, TLS_KEY, make_certificate, publish

from . import trials
from .common import Service, prepare, replace

CONFIGURATION = Path("/etc/caddy/Caddyfile")


class Caddy(Service):
    policy, port = "caddy", 80

    def __init__(self, bed):
        super().__init__(bed)
        self.command = [prepare("caddy"), "run", "--config", CONFIGURATION]
        self.page = publish(bed, "page.html", 100 << 10)
        self.stock = CONFIGURATION.read_text()
        make_certificate(bed)
        self.configure()

    def configure(self):
        self.motto = f"number {next(self.numbers)}"
        replace(CONFIGURATION, f"""{self.stock}
            :{HTTP} {{
                root * {PAGES}
                encode gzip
                file_server
                respond /motto "{self.motto}"
            }}
            :{HTTPS} {{
                tls {CERTIFICATE} {TLS_KEY}
                reverse_proxy 127.0.0.1:{HTTP}
            }}
        """)

    def is_ready(self):
        return "serving initial configuration" in self.run.stderr()

    def work(self):
        expect_page(self.bed, "", Path("/usr/share/caddy/index.html").read_bytes(), port=80)
        expect_page(self.bed, "page.html", self.page, "--compressed")
        expect_page(self.bed, "page.html", self.page, port=HTTPS)
        h2load(self.bed, "page.html", len(self.page), 40)

    def reload(self):
        self.configure()
        self.bed.leader.call("caddy", "reload", "--config", CONFIGURATION)
        expect_equal(fetch(self.bed, "motto").decode(), self.motto, "the new reply")


def test_pages(bed):
    trials.serve(Caddy(bed))


def test_learned(bed):
    trials.learn(Caddy(bed))


def soak_pages(bed):
    trials.soak(Caddy(bed))
