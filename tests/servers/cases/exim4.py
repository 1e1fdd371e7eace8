"""Exim, taking mail for a local user."""

import signal
import smtplib
from pathlib import Path

from testbed.checks import PATIENCE

from .common import add_user, make_folders, prepare, start, stop

LOG = Path("/var/log/exim4/mainlog")


def test_delivery(bed):
    exim = prepare("exim4", "/var/lib", "/var/spool", "/var/mail")
    add_user()
    make_folders("Debian-exim", LOG.parent, "/run/exim4")
    bed.leader.call("sh", "-c", "chown root:mail /var/mail; chmod 2775 /var/mail")
    run = start(bed, 25, [exim, "-bdf", "-q30m"], "--policy", "exim4")
    for starts in 1, 2:
        run.until(lambda: bed.leader.read(LOG).count("daemon started") == starts, "the daemon")
        with smtplib.SMTP("127.0.0.1", 25, "localhost", PATIENCE) as client:
            client.sendmail("guest@localhost", "guest@localhost", f"Subject: letter {starts}\n\n")
        run.until(lambda: bed.leader.read(LOG).count("Completed") == starts, "the delivery")
        run.until(lambda: f"letter {starts}" in bed.leader.read(Path("/var/mail/guest")), "mail")
        if starts == 1:
            run.signal(signal.SIGHUP)
    stop(bed, run)
