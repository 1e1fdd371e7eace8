"""The stored recording of version 1, which every later release must replay."""

import platform
import shutil

from testbed.checks import Skip
from testbed.run import DIVERGED
from testbed.sandbox import PROGRAMS, SOURCE, WORK
from testbed.servers import page

from .common import RECORDING, expect_same_alarm, record, replay

FIXTURE = SOURCE / "tests/fixtures/recording-v1.dmvx"
SUBJECT = "tests/replay/fixture-subject"


def test_version_1(bed):
    if platform.machine() != "x86_64":
        raise Skip("the stored recording was made on x86_64")
    for variant in "0", "1":
        replay(bed, "--variant", variant, "--follower-exec", bed.build / SUBJECT,
               file=FIXTURE).gave(DIVERGED, "the output of write differs", "this is divergence")


def remake(bed):
    """Only until version 1 is released. After that, a new version gets a file of its own."""
    data = WORK / "data"
    data.mkdir()
    (data / "read").write_bytes(page(1000, 1))
    (data / "mapped").write_bytes(page(1000, 2))
    program = shutil.copy(bed.build / SUBJECT, PROGRAMS)
    own_name = ["unshare", "--uts", "sh", "-c", 'hostname leader && exec "$@"', "sh"]
    run = record(bed, [program], "--set", f"files.local={data}/read", status=DIVERGED,
                 prefix=own_name)
    shutil.rmtree(data)
    expect_same_alarm(bed, run)
    FIXTURE.write_bytes(RECORDING.read_bytes())
