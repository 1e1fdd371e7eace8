"""Apache, with threads and with a process for each connection."""

import signal
from pathlib import Path

from testbed.checks import call
from testbed.clients import expect_page, wrk
from testbed.servers import publish

from .common import make_folders, prepare, start, stop

# As apache2ctl does, which would stay as the server's parent.
COMMAND = ["sh", "-c", ". /etc/apache2/envvars; exec apache2 -DFOREGROUND"]
LOG = Path("/var/log/apache2/error.log")


def serve(bed, module):
    prepare("apache2", "/var/lib")
    call("a2dismod", "mpm_event")
    call("a2enmod", module)
    make_folders("root", "/run/apache2", "/run/lock/apache2", LOG.parent)
    data = publish(bed, "page.html", 100 << 10)
    run = start(bed, 80, COMMAND)
    for starts in 1, 2:
        run.until(lambda: LOG.read_text().count("resuming normal") == starts, "the workers")
        expect_page(bed, "page.html", data, port=80)
        expect_page(bed, "page.html", data, "--compressed", port=80)
        wrk(bed, "page.html", 1, connections=4, port=80, may_drop=True)
        if starts == 1:
            run.signal(signal.SIGUSR1)
    stop(bed, run)


def test_event(bed):
    serve(bed, "mpm_event")


def test_prefork(bed):
    serve(bed, "mpm_prefork")
