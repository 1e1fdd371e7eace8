"""A link with a delay. It needs no netem, which some kernels lack."""

import contextlib
import itertools
import queue
import socket
import threading
import time


def in_background(function, *arguments):
    threading.Thread(target=function, args=arguments, daemon=True).start()


def hang_up(ends):
    """One may have been reset already, in answer to the end of another."""
    for end in ends:
        with contextlib.suppress(OSError):
            end.shutdown(socket.SHUT_RDWR)


class Relay:
    """Passes one connection from loopback to the target, each way `delay` seconds late."""

    def __init__(self, target):
        self.delay = 0
        self.ends = ()
        self.forgotten = set()
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.address = "%s:%d" % self.listener.getsockname()
        in_background(self.connect, target)

    def connect(self, target):
        self.ends = self.listener.accept()[0], socket.create_connection(target)
        self.join(self.ends)

    def join(self, ends):
        for source, sink in ends, reversed(ends):
            sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            in_flight = queue.SimpleQueue()
            in_background(self.receive, source, in_flight)
            in_background(self.deliver, in_flight, sink)

    def receive(self, source, in_flight):
        with contextlib.suppress(ConnectionError):
            while data := source.recv(1 << 16):
                if source not in self.forgotten:
                    in_flight.put((time.monotonic() + self.delay, data))
        in_flight.put(None)

    @staticmethod
    def deliver(in_flight, sink):
        with contextlib.suppress(OSError):
            for due, data in iter(in_flight.get, None):
                time.sleep(max(0, due - time.monotonic()))
                sink.sendall(data)
            sink.shutdown(socket.SHUT_WR)

    def cut(self):
        hang_up(self.ends)

    def close(self):
        self.listener.close()


class Switch(Relay):
    """Passes any number of connections, but hangs up on them while it is off."""

    def __init__(self, target):
        self.on = True
        self.passed = []
        self.lock = threading.Lock()
        super().__init__(target)

    def connect(self, target):
        with contextlib.suppress(OSError):
            while True:
                self.offer(self.listener.accept()[0], target)

    def offer(self, near, target):
        with self.lock, contextlib.suppress(ConnectionError):
            if self.on:
                self.passed.append((near, socket.create_connection(target)))
                self.join(self.passed[-1])
                return
        near.close()

    def forget(self):
        """The present connections stay open, and pass nothing more."""
        self.forgotten.update(itertools.chain(*self.passed))

    def cut(self, on=False):
        """Whatever is on its way is lost."""
        with self.lock:
            self.on = on
            hang_up(itertools.chain(*self.passed))
            self.passed = []
