"""Apache, with threads and with a process for each connection."""

import re
import signal
from pathlib import Path

from testbed.checks import call, expect, expect_in
from testbed.clients import expect_page, fetch, h2load, wrk
from testbed.servers import CERTIFICATE, HTTPS, TLS_KEY, make_certificate, publish

from . import trials
from .common import Service, make_folders, prepare, replace

LOG = Path("/var/log/apache2/error.log")


class Apache(Service):
    policy, port = "apache2", 80
    # As apache2ctl does, which would stay as the server's parent.
    command = ["sh", "-c", ". /etc/apache2/envvars; exec apache2 -DFOREGROUND"]

    def __init__(self, bed, module="mpm_event"):
        super().__init__(bed)
        prepare("apache2", "/var/lib")
        call("a2dismod", "mpm_event")
        call("a2enmod", module, "ssl")
        make_folders("root", "/run/apache2", "/run/lock/apache2", LOG.parent)
        make_certificate(bed)
        replace("/etc/apache2/sites-enabled/site.conf", f"""
            Listen 8080
            Listen {HTTPS}
            <VirtualHost *:{HTTPS}>
                SSLEngine on
                SSLCertificateFile {CERTIFICATE}
                SSLCertificateKeyFile {TLS_KEY}
            </VirtualHost>
        """)
        self.page = publish(bed, "page.html", 100 << 10)

    def start(self, *options, **how):
        LOG.write_text("")
        super().start(*options, **how)

    def is_ready(self):
        return "resuming normal" in LOG.read_text()

    def work(self):
        expect_page(self.bed, "page.html", self.page, "--compressed", port=80)
        expect_page(self.bed, "page.html", self.page, port=HTTPS)
        h2load(self.bed, "page.html", len(self.page), 40)
        expect_in("Total Accesses", self.bed.leader.text("curl", "localhost/server-status?auto"),
                  "the status page")
        expect_in("page.html", fetch(self.bed, "", port=80).decode(), "the listing")

    def reload(self):
        self.signal_until(signal.SIGUSR1, LOG.read_text, "resuming normal")


def serve_under_load(apache):
    with trials.running(apache):
        trials.exercise(apache)
        wrk(apache.bed, "page.html", 1, connections=4, port=80, may_drop=True)


def test_event(bed):
    serve_under_load(Apache(bed))


def test_prefork(bed):
    serve_under_load(Apache(bed, "mpm_prefork"))


def test_debug_log(bed):
    apache = Apache(bed)
    replace("/etc/apache2/conf-enabled/debug.conf", "LogLevel trace8\n")
    trials.serve(apache)
    expect(re.search("[5-7][0-9a-f]{11}", LOG.read_text()), "no address in the log")


def test_learned(bed):
    trials.learn(Apache(bed))


def test_attacked(bed):
    trials.attack(Apache(bed))


def soak_event(bed):
    trials.soak(Apache(bed))


def soak_prefork(bed):
    trials.soak(Apache(bed, "mpm_prefork"))
