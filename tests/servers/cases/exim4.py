"""Exim, taking mail for a local user."""

import signal
import smtplib
from pathlib import Path

from testbed.checks import PATIENCE

from . import trials
from .common import Service, add_user, make_folders, prepare

LOG = Path("/var/log/exim4/mainlog")
MAILBOX = Path("/var/mail/guest")


class Exim(Service):
    policy, port = "exim4", 25

    def __init__(self, bed):
        super().__init__(bed)
        self.command = [prepare("exim4", "/var/lib", "/var/spool", "/var/mail"), "-bdf", "-q30m"]
        add_user()
        make_folders("Debian-exim", LOG.parent, "/run/exim4")
        bed.leader.call("sh", "-c", "chown root:mail /var/mail; chmod 2775 /var/mail")

    def log(self):
        return self.bed.leader.read(LOG)

    def work(self):
        subject = f"Subject: letter {next(self.numbers)}.\n"
        completed = self.log().count("Completed")
        with smtplib.SMTP("127.0.0.1", self.port, "localhost", PATIENCE) as client:
            client.sendmail("guest@localhost", "guest@localhost", f"{subject}\n{'text' * 200}\n")
        self.run.until(lambda: self.log().count("Completed") > completed, "the delivery")
        self.run.until(lambda: subject in self.bed.leader.read(MAILBOX), "the letter")

    def reload(self):
        self.signal_until(signal.SIGHUP, self.log, "daemon started")


def test_delivery(bed):
    trials.serve(Exim(bed))


def test_learned(bed):
    trials.learn(Exim(bed))


def test_attacked(bed):
    trials.attack(Exim(bed))


def soak_delivery(bed):
    trials.soak(Exim(bed))
