"""Runs server.c under dmvx-run, and plays its clients."""

import contextlib
import os
import signal
import socket
import sys
import tempfile
from pathlib import Path

from testbed.checks import PATIENCE, call, expect_equal, skipping
from testbed.processes import kill, living
from testbed.run import DIVERGED, Run

BUILD = Path(sys.argv[1])
SERVER = BUILD / "tests/reports/reports-server"
FAMILIES = {"tcp": socket.AF_INET, "udp": socket.AF_INET, "tcp6": socket.AF_INET6,
            "unix": socket.AF_UNIX}
runs = []


class Client:
    def __init__(self, family, port):
        kind = socket.SOCK_DGRAM if family == "udp" else socket.SOCK_STREAM
        self.socket = socket.socket(FAMILIES[family], kind)
        self.socket.settimeout(PATIENCE)
        if family == "unix":
            self.socket.bind(f"client-{self.socket.fileno()}")
            self.socket.connect("socket")
            self.name = f"unix:{self.socket.getsockname()}"
            return
        self.socket.connect(("::1" if family == "tcp6" else "127.0.0.1", port))
        host, port = self.socket.getsockname()[:2]
        self.name = f"[{host}]:{port}" if family == "tcp6" else f"{host}:{port}"

    def send(self, request):
        self.socket.sendall(request.encode())

    def ask(self, request="hello"):
        self.send(request)
        expect_equal(self.socket.recv(2), b"ok", f"the reply to {request}")
        return self


class Server(Run):
    def __init__(self, style, *options, family="tcp", call="read", program=SERVER):
        super().__init__(BUILD, Path.cwd(), [program, family, style, call], options)
        runs.append(self)
        self.family = family
        self.port = int(self.until(self.stdout, "the port"))

    def connect(self):
        return Client(self.family, self.port)

    @contextlib.contextmanager
    def running_ahead(self):
        """Meanwhile the local follower is given no records."""
        processes = living()
        (monitor,) = (each.tracer for each in processes if each.pid == self.pid)
        children = [each.pid for each in processes if each.parent == monitor]
        (connector,) = (each.pid for each in processes
                        if each.parent in children and each.name == "dmvx-connector")
        kill(connector, signal.SIGSTOP)
        try:
            yield
        finally:
            kill(connector, signal.SIGCONT)

    def crash(self):
        return self.until(lambda: self.events("crash"), "a crash")[0]

    def divergence(self):
        self.finish(DIVERGED, ["divergence"])
        return self.events("divergence")[0]


def dmvx_log(*words):
    return call(BUILD / "bin/dmvx", "log", *words).decode()


def functions_in(event):
    return [frame.get("function") for frame in event["backtrace"]]


def main(functions):
    with tempfile.TemporaryDirectory() as folder, skipping():
        os.chdir(folder)
        try:
            functions[sys.argv[2]]()
        except Exception:
            print(runs[-1].report() if runs else "")
            raise
        finally:
            for run in runs:
                run.process.kill()
