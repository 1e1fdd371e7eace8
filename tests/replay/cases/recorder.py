"""--record: what the file is like, and that no trouble with it reaches the run."""

import os
import signal
import stat

from testbed.checks import call, expect, expect_equal, expect_in
from testbed.processes import kill
from testbed.run import CANNOT_START
from testbed.sandbox import WORK

from .common import (NOTES, RECORDING, STREAMS, Guestbook, chunks, expect_end, expect_same_alarm,
                     record, replay, track_of)

MIB = 1 << 20


def random_bytes(mib):
    return ["sh", "-c", f"head -c {mib * MIB} /dev/urandom | wc -c"]


def expect_cut(run, mib, reason):
    expect_equal(run.stdout(), f"{mib * MIB}\n", "the program's output")
    expect_in(reason, run.notices(), "the notices")
    run.expect_alarms()


def test_the_file_is_private(bed):
    RECORDING.write_text("old")
    RECORDING.chmod(0o666)
    with RECORDING.open() as opened_before:
        record(bed, ["true"])
        expect_equal(opened_before.read(), "old", "what an earlier reader sees")
    expect_equal(stat.S_IMODE(RECORDING.stat().st_mode), 0o600, "the mode")
    expect_end(bed)
    bed.expect_nothing_left()


def test_bad_options_are_refused(bed):
    (WORK / "link").symlink_to(WORK / "target")
    for options, text in ((["--record", WORK / "link"], "symbolic link"),
                          (["--record", WORK / "no/such"], "No such file"),
                          (["--record-limit", "1GiB"], "without --record"),
                          (["--record", RECORDING, "--record-limit", "1XB"], "not a size"),
                          (["--record", RECORDING, "--record-limit", "99999999999T"], "too large"),
                          (["--record", RECORDING, "--record-limit", "0"], "no room")):
        run = bed.start(["touch", WORK / "ran"], *options)
        run.finish(CANNOT_START)
        expect_in(text, run.stderr(), f"the error for {options}")
    expect(not (WORK / "ran").exists() and not (WORK / "target").exists(), "a file was made")


def test_the_limit_ends_only_the_recording(bed):
    expect_cut(record(bed, random_bytes(4), "--record-limit", "1MiB"), 4, "--record-limit")
    expect(MIB // 2 < RECORDING.stat().st_size <= MIB, "the file's size is not near the limit")
    replay(bed).gave(CANNOT_START, "cut short", "--record-limit", "up to the tear")


def test_a_full_disk_ends_only_the_recording(bed):
    disk = WORK / "disk"
    disk.mkdir()
    call("mount", "-t", "tmpfs", "-o", "size=1m", "tmpfs", disk)
    run = bed.start(random_bytes(4), "--record", disk / "recording")
    run.finish()
    expect_cut(run, 4, "No space left on device")
    replay(bed, file=disk / "recording").gave(CANNOT_START, "up to the tear")


def test_a_stuck_disk_ends_only_the_recording(bed):
    os.mkfifo(RECORDING)
    never_read = os.open(RECORDING, os.O_RDONLY | os.O_NONBLOCK)
    expect_cut(record(bed, random_bytes(24), "--set", "failure.timeout=4s"), 24,
               "could not keep up")
    os.close(never_read)
    bed.expect_nothing_left()


def test_a_dead_recorder_ends_only_the_recording(bed):
    server = Guestbook(bed)
    kill(next(one.pid for one in bed.leader.processes() if one.name == "dmvx-recorder"))
    server.run.until(lambda: "has died" in server.run.notices(), "the notice")
    expect_equal(server.ask(b"."), b"done\n", "the reply")
    server.run.finish()


def test_layouts_are_written_only_at_the_end(bed):
    server = Guestbook(bed)
    server.run.until(lambda: STREAMS in dict(chunks(RECORDING.read_bytes())), "the first records")
    replay(bed).gave(CANNOT_START, "the addresses in this replay are new", "has not ended")
    server.run.signal(signal.SIGKILL)
    server.run.finish(-signal.SIGKILL)
    expect("are new" not in expect_end(bed, 128 + signal.SIGKILL).text, "the layouts are missing")
    expect(b"guestbook" in track_of(NOTES), "the notes do not name the program")


def test_each_generation_has_a_file(bed):
    server = Guestbook(bed, "--set", "failure.on-divergence=recover")
    server.hijack(pid=server.run.events("start")[0]["pid"])
    server.run.until(lambda: server.run.stdout().count("\n") == 2, "the restart")
    server.port = int(server.run.stdout().split()[1])
    server.ask(b".")
    server.run.finish(0, ["divergence"])
    expect_same_alarm(bed, server.run)
    expect_end(bed, file=WORK / "recording.2")
