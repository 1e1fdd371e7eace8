"""dmvx replay: what a recording must be enough for, and files that cannot be replayed."""

import errno
import os
import shutil
import struct

from testbed.checks import expect, expect_equal
from testbed.run import CANNOT_START, DIVERGED, refusing
from testbed.sandbox import PROGRAMS, WORK

from .common import (HEADER_SIZE, NOTES, RECORDING, STREAMS, Guestbook, expect_end,
                     expect_same_alarm, record, replay, rewrite, track_of)

PYTHON = "/usr/bin/python3"
DATA = WORK / "data"
CLIP = struct.Struct("<IIIIQ")
CLIP_RECORDS = 2
USAGE = 2


def test_it_exits_as_the_run_did_and_changes_nothing(bed):
    record(bed, ["sh", "-c", f"date | tee {WORK}/made; mkdir {WORK}/folder; exit 3"], status=3)
    (WORK / "made").unlink()
    (WORK / "folder").rmdir()
    before = sorted(WORK.iterdir())
    for variant in "0", "1":
        expect_end(bed, 3, "--variant", variant)
    expect_equal(sorted(WORK.iterdir()), before, "the files")
    bed.expect_nothing_left()


def test_files_may_have_changed_or_gone(bed):
    """More passes through the local file than the rings hold, and a part of it twice."""
    DATA.mkdir()
    (DATA / "local").write_bytes(os.urandom(12 << 20))
    (WORK / "mapped").write_bytes(os.urandom(50000))
    record(bed, [PYTHON, "-S", "-c", f"""if True:
        import mmap, os, zlib
        local, mapped = os.open("{DATA}/local", 0), os.open("{WORK}/mapped", 0)
        mirrored = os.open("{WORK}/mirror", os.O_RDWR | os.O_CREAT)
        os.write(mirrored, os.urandom(3000))
        for size, offset in [(5000, 0)] * 2 + [(1 << 20, n << 20) for n in range(12)]:
            print(zlib.crc32(os.pread(local, size, offset)))
        print(zlib.crc32(mmap.mmap(mapped, 0, prot=mmap.PROT_READ)), os.pread(mirrored, 3000, 0))
        """], "--set", f"files.local={DATA}", "--set", f"files.mirror={WORK}/mirror")
    for file in DATA / "local", WORK / "mapped", WORK / "mirror":
        file.write_bytes(bytes(file.stat().st_size))
    expect_end(bed)
    shutil.rmtree(DATA)
    (WORK / "mapped").unlink()
    expect_end(bed)


def test_a_program_that_the_run_wrote(bed):
    record(bed, ["sh", "-c", f"dd if=/bin/echo of={WORK}/copy && chmod +x {WORK}/copy && "
                 f"{WORK}/copy hello && rm {WORK}/copy"], prefix=["env", "LD_LIBRARY_PATH=lib:"])
    expect_end(bed)


def test_long_computing_is_no_timeout(bed):
    record(bed, [PYTHON, "-S", "-c", "sum(range(100_000_000))"], "--set", "failure.timeout=500ms")
    expect_end(bed)


def test_the_leaders_sandbox_is_remembered(bed):
    bed.add_follower()
    run = record(bed, ["uname"], status=1, prefix=refusing(bed.build, f"uname:{errno.EPERM}"))
    run.expect_alarms()
    expect_end(bed, 1)


def test_each_variant_has_its_own_addresses_again(bed):
    """A variant with other addresses than it had would differ at another byte, or not at all."""
    program = [PYTHON, "-S", "-c", "print('-' * 1000, id(print), id([]))"]
    run = record(bed, program, "--follower", "local", "--follower", "local", status=DIVERGED)
    for options in [], ["--variant", "0"]:
        expect_same_alarm(bed, run, *options)
    replay(bed, "--variant", "3").gave(CANNOT_START, "no variant 3")


def test_builds_are_checked(bed):
    program, rebuilt = PROGRAMS / "guestbook", bed.build / "tests/replay/guestbook-rebuilt"
    shutil.copy(bed.build / "tests/replay/guestbook", program)
    server = Guestbook(bed, program=program)
    server.ask(b".")
    server.run.finish()
    shutil.copy(rebuilt, program)
    replay(bed).gave(CANNOT_START, "another build of", "build id")
    program.unlink()
    replay(bed).gave(CANNOT_START, f"cannot run {program}")
    expect_end(bed, 0, "--follower-exec", rebuilt)


def test_until_stops_before_the_input(bed):
    server = Guestbook(bed)
    server.hijack()
    server.run.finish(DIVERGED, ["divergence"])
    name = server.run.events("divergence")[0]["id"]
    replay(bed, "--until", name[:4]).gave(0, f"up to the input that {name} blames")
    replay(bed, "--until", "none").gave(CANNOT_START, f"its first is {name}")


def test_a_torn_recording_replays_up_to_the_tear(bed):
    record(bed, ["sh", "-c", "for i in 1 2 3; do head -c 300000 /dev/urandom | wc -c; done"])
    whole = RECORDING.read_bytes()
    for size in len(whole) - 1, len(whole) * 2 // 3, len(whole) // 5:
        RECORDING.write_bytes(whole[:size])
        replay(bed).gave(CANNOT_START, "is torn at byte", "replayed up to the tear")
    middle = len(whole) // 2
    RECORDING.write_bytes(whole[:middle] + bytes([whole[middle] ^ 1]) + whole[middle + 1:])
    replay(bed).gave(CANNOT_START, "is damaged at byte", "replayed up to the tear")
    RECORDING.write_bytes(whole[:HEADER_SIZE + 20])
    replay(bed).gave(CANNOT_START, "before the program's start")
    bed.expect_nothing_left()


def test_an_alarm_before_the_tear_is_found(bed):
    server = Guestbook(bed)
    server.hijack()
    server.run.finish(DIVERGED, ["divergence"])
    RECORDING.write_bytes(RECORDING.read_bytes()[:-1])
    replay(bed).gave(DIVERGED, server.run.events("divergence")[0]["summary"])


def test_what_is_no_recording_is_refused(bed):
    record(bed, ["true"])
    whole = RECORDING.read_bytes()
    RECORDING.write_bytes(whole[:HEADER_SIZE - 4] + b"\x63\0\0\0" + whole[HEADER_SIZE:])
    replay(bed).gave(CANNOT_START, "version 99")
    replay(bed, file="/etc/passwd").gave(CANNOT_START, "not a recording")
    replay(bed, file=WORK / "none").gave(CANNOT_START, "No such file")
    for words in ["--variant", "x"], ["other"], ["--", "-batch"], ["--pid", "1"]:
        replay(bed, *words).gave(USAGE)


def exchange_rows(streams, first, second):
    """For streams whose records each lie within one clip."""
    data, at = bytearray(streams), 0
    while at < len(data):
        kind, size, *_ = CLIP.unpack_from(data, at)
        place, at = at + CLIP.size, at + CLIP.size + size
        while kind == CLIP_RECORDS and place < at:
            length, row = struct.unpack_from("<IxxH", data, place)
            struct.pack_into("<H", data, place + 6, {first: second, second: first}.get(row, row))
            place += (length + 7) // 8 * 8
    return bytes(data)


def row_names(notes):
    """Field 4 of the first note's origin, whose first three fields are short."""
    at, names = notes.index(b"\x22", notes.index(os.uname().machine.encode())), []
    while notes[at] == 0x22:
        names.append(notes[at + 2:at + 2 + notes[at + 1]])
        at += 2 + notes[at + 1]
    return names


def test_rows_are_known_by_name(bed):
    record(bed, ["echo", "hello"])
    notes, streams = track_of(NOTES), track_of(STREAMS)
    names = row_names(notes)
    expect_equal(len(set(names)), len(names), "the number of different names")
    other = exchange_rows(streams, names.index(b"write"), names.index(b"close"))
    expect(other != streams, "no record was changed")

    rewrite(notes, other)
    replay(bed).gave(DIVERGED, "no such divergence")
    write, close, unknown = b"\x22\x05write", b"\x22\x05close", b"\x22\x05wrote"
    rewrite(notes.replace(write, unknown).replace(close, write).replace(unknown, close), other)
    expect_end(bed)
    rewrite(notes.replace(write, unknown), streams)
    replay(bed).gave(CANNOT_START, "the call wrote")
