"""vsftpd, with a local user."""

import ftplib
import signal
from pathlib import Path

from testbed.checks import PATIENCE, expect, expect_equal, expect_in, need
from testbed.processes import living, network_of
from testbed.sandbox import WORK
from testbed.servers import page

from . import trials
from .common import Service, add_user, append, make_folders, prepare

CONFIGURATION = Path("/etc/vsftpd.conf")
DATA = page(1 << 20)


class Vsftpd(Service):
    policy, port = "vsftpd", 21
    stop_status = -signal.SIGTERM

    def __init__(self, bed):
        super().__init__(bed)
        self.command = [prepare("vsftpd"), CONFIGURATION]
        self.home = add_user()
        make_folders("root", "/run/vsftpd/empty")
        append(CONFIGURATION, "write_enable=YES\n")
        (WORK / "sent").write_bytes(DATA)

    def ftp(self, name, *options):
        return self.bed.client.call(need("curl"), "-sS", "--user", "guest:guest", *options,
                                    f"ftp://{self.bed.leader.address}/{name}")

    def greeting(self):
        with ftplib.FTP(self.bed.leader.address, timeout=PATIENCE) as session:
            return session.getwelcome()

    def work(self):
        (self.home / "file").unlink(missing_ok=True)
        self.ftp("file", "--upload-file", WORK / "sent")
        expect_equal((self.home / "file").read_bytes(), DATA, "the upload")
        expect_in("file", self.ftp("").decode(), "the listing")
        expect_equal(self.ftp("file"), DATA, "the download")
        expect_equal(self.ftp("file", "--ftp-port", "-"), DATA, "the active download")

    def reload(self):
        banner = f"number {next(self.numbers)}"
        append(CONFIGURATION, f"ftpd_banner={banner}\n")
        self.run.signal(signal.SIGHUP)
        self.run.until(lambda: banner in self.greeting(), "the new greeting")


def test_sessions_are_isolated(bed):
    networks = {network_of(host.pid) for host in (bed.leader, bed.follower)}
    with trials.running(Vsftpd(bed)), ftplib.FTP(bed.leader.address, timeout=PATIENCE):
        expect(any(process.name == "vsftpd" and process.network not in networks
                   for process in living()), "no session has a network of its own")


def test_transfers(bed):
    trials.serve(Vsftpd(bed))


def test_learned(bed):
    trials.learn(Vsftpd(bed))


def test_attacked(bed):
    trials.attack(Vsftpd(bed))


def soak_transfers(bed):
    trials.soak(Vsftpd(bed))
