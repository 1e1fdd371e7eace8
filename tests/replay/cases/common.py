"""Making recordings, taking them apart, and replaying them."""

import contextlib
import re
import socket
import struct
import subprocess
import sys
from dataclasses import dataclass

from testbed.checks import PATIENCE, expect, expect_equal, expect_in, need
from testbed.run import DIVERGED
from testbed.sandbox import SOURCE, WORK

# The attacks, and the servers' cases, are those of the other folders.
sys.path += [str(SOURCE / "tests/bugs"), str(SOURCE / "tests")]
from attacks import Leader  # noqa: E402

RECORDING = WORK / "recording"
HEADER_SIZE = 16
CHUNK = struct.Struct("<II")
NOTES, STREAMS = 0, 1


@dataclass
class Replay:
    status: int
    text: str

    def gave(self, status, *parts):
        expect(self.status == status, f"the replay gave {self.status}, not {status}:\n{self.text}")
        for part in parts:
            expect_in(part, self.text, "what the replay said")
        return self

    def in_order(self, *patterns):
        expect(re.search(".*".join(patterns), self.text, re.DOTALL),
               f"the replay did not say {patterns}, in that order:\n{self.text}")


def replay(bed, *options, file=RECORDING):
    """In a network namespace with nothing in it."""
    done = subprocess.run([need("unshare"), "--net", bed.build / "bin/dmvx", "replay", file,
                           *options], stdin=subprocess.DEVNULL, stdout=subprocess.PIPE,
                          stderr=subprocess.STDOUT, text=True, errors="replace",
                          timeout=4 * PATIENCE)
    return Replay(done.returncode, done.stdout)


def record(bed, program, *options, status=0, **more):
    run = bed.start(program, "--record", RECORDING, *options, **more)
    run.end_input()
    expect_equal(run.wait(), status, "the recorded run's status")
    return run


def expect_end(bed, status=0, *options, file=RECORDING):
    return replay(bed, *options, file=file).gave(status, "replayed to the end")


def expect_same_alarm(bed, run, *options, file=RECORDING):
    event = run.events("divergence")[0]
    return replay(bed, *options, file=file).gave(
        DIVERGED, f"dmvx: {event['summary']}\n", f"this is divergence {event['id']}")


def chunks(data):
    """Each one's track and frame."""
    at = HEADER_SIZE
    while at < len(data):
        track, size = CHUNK.unpack_from(data, at)
        at += CHUNK.size + size
        yield track, data[at - size:at]


def zstd(data, *options):
    return subprocess.run([need("zstd"), "-c", *options], input=data, check=True,
                          stdout=subprocess.PIPE).stdout


def track_of(track, file=RECORDING):
    return zstd(b"".join(frame for its, frame in chunks(file.read_bytes()) if its == track), "-d")


def rewrite(notes, streams):
    parts = [(track, zstd(data[at:at + 65536])) for track, data in enumerate((notes, streams))
             for at in range(0, len(data), 65536)]
    RECORDING.write_bytes(RECORDING.read_bytes()[:HEADER_SIZE] + b"".join(
        CHUNK.pack(track, len(frame)) + frame for track, frame in parts))


class Guestbook:
    def __init__(self, bed, *options, program=None):
        program = program or bed.build / "tests/replay/guestbook"
        self.run = bed.start([program], "--record", RECORDING, *options)
        self.run.until(lambda: self.run.stdout().endswith("\n"), "the server's port")
        self.program, self.port = program, int(self.run.stdout())

    def ask(self, request):
        with socket.create_connection(("127.0.0.1", self.port), PATIENCE) as client:
            client.sendall(request)
            client.shutdown(socket.SHUT_WR)
            with contextlib.suppress(ConnectionResetError):
                return client.makefile("rb").read()

    def hijack(self, command=b"+", pid=None):
        """Returns the address that it wrote, 21 requests before it was used."""
        leader = Leader(self.program, pid or self.run.pid)
        address = leader.address("show_secret")
        self.ask(b"+ada")
        self.ask(command + b"n" * 16 + leader.pointer("show_secret"))
        for _ in range(20):
            self.ask(b"h")
        self.ask(b"?")
        return address
