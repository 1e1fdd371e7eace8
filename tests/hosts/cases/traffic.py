"""lighttpd under load from clients that check every byte, also of a reply that is cut short."""

import contextlib
import http.client
import itertools
import threading

from testbed.checks import PATIENCE, expect, expect_equal
from testbed.servers import HTTP, lighttpd, publish

from .common import SMALL, meanwhile

CLIENTS = 3
SIZES = 100, SMALL, 256 << 10
# Otherwise lighttpd itself would hang up on its clients after a pause.
PATIENT = "server.max-keep-alive-idle = 600"


class Traffic:
    def __init__(self, bed, options):
        self.address = bed.leader.address
        self.pages = {f"/{size}": publish(bed, str(size), size) for size in SIZES}
        self.run = lighttpd(bed, PATIENT).start(bed, *options)
        self.replies = [0] * CLIENTS
        self.cut_off = []
        self.done = threading.Event()

    def ask(self, connection, path):
        connection.request("GET", path)
        reply = connection.getresponse()
        expect_equal(reply.status, 200, f"the status of {path}")
        page, body = self.pages[path], b""
        while part := reply.read1():
            body += part
            expect(page.startswith(body), f"a client got a wrong byte of {path}")
        if body != page:
            raise http.client.IncompleteRead(body)
        reply.close()

    def client(self, number):
        connection = http.client.HTTPConnection(self.address, HTTP, timeout=PATIENCE)
        with contextlib.closing(connection):
            try:
                for path in itertools.cycle(self.pages):
                    if self.done.is_set():
                        break
                    self.ask(connection, path)
                    self.replies[number] += 1
            except (ConnectionError, http.client.IncompleteRead) as error:
                self.cut_off.append(error)

    def expect_progress(self):
        """Every client gets every page again."""
        goals = [count + len(SIZES) + 1 for count in self.replies]
        self.run.until(lambda: self.cut_off or all(map(int.__ge__, self.replies, goals)), "replies")
        expect_equal(self.cut_off, [], "clients that were cut off")


@contextlib.contextmanager
def under_load(bed, *options):
    traffic = Traffic(bed, options)
    with contextlib.ExitStack() as stack:
        for number in range(CLIENTS):
            stack.enter_context(meanwhile(traffic.client, number))
        stack.callback(traffic.done.set)
        traffic.expect_progress()
        yield traffic


@contextlib.contextmanager
def surviving(bed, *options, alarms=()):
    """The server outlives the block with just these alarms, and no client is cut off."""
    with under_load(bed, *options) as traffic:
        yield traffic
        traffic.expect_progress()
    expect_equal(traffic.cut_off, [], "clients that were cut off")
    traffic.run.until(traffic.run.may_stop, "the server to close its connections")
    traffic.run.process.terminate()
    traffic.run.finish(0, alarms)
    bed.expect_nothing_left()
