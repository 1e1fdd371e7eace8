"""vsftpd, with a local user."""

import ftplib
import signal

from testbed.checks import PATIENCE, expect, expect_equal, expect_in, need
from testbed.processes import living, network_of
from testbed.sandbox import WORK
from testbed.servers import page

from .common import add_user, append, make_folders, prepare, start, stop


def expect_isolated_session(bed):
    networks = {network_of(host.pid) for host in (bed.leader, bed.follower)}
    with ftplib.FTP(bed.leader.address, timeout=PATIENCE):
        expect(any(process.name == "vsftpd" and process.network not in networks
                   for process in living()), "no session has a network of its own")


def test_transfers(bed):
    vsftpd = prepare("vsftpd")
    home, data = add_user(), page(1 << 20)
    (home / "file").write_bytes(data)
    make_folders("root", "/run/vsftpd/empty")
    run = start(bed, 21, [vsftpd, "/etc/vsftpd.conf"])

    def ftp(name, *options):
        return bed.client.call(need("curl"), "-sS", "--user", "guest:guest", *options,
                               f"ftp://{bed.leader.address}/{name}")

    expect_isolated_session(bed)
    expect_in("file", ftp("").decode(), "the listing")
    expect_equal(ftp("file"), data, "the download")
    append("/etc/vsftpd.conf", "write_enable=YES\n")
    run.signal(signal.SIGHUP)
    (WORK / "sent").write_bytes(data)
    expect_equal(ftp("file", "--ftp-port", "-"), data, "the active download")
    ftp("upload", "--upload-file", WORK / "sent")
    expect_equal((home / "upload").read_bytes(), data, "the upload")
    stop(bed, run, -signal.SIGTERM)
