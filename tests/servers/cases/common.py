"""Debian's servers with the configuration that their packages installed."""

import itertools
import socket
import threading
from pathlib import Path

from testbed.checks import PATIENCE, Command, Skip, call, expect_equal, need
from testbed.run import Run
from testbed.sandbox import WORK, has_other_users, mount_empty

SYSLOG = Path("/run/syslog")
MESSAGES = Path("/var/log/messages")
UPSTREAM = 5353
FAR_ADDRESS = "192.0.2.200"


def cover(folder):
    """What is written to the folder from now on stays inside the sandbox."""
    layers = WORK / "layers" / folder.replace("/", "-")
    for name in "upper", "work":
        (layers / name).mkdir(parents=True)
    call("mount", "-n", "-t", "overlay", "overlay", folder, "-o",
         f"lowerdir={folder},upperdir={layers}/upper,workdir={layers}/work")


def start_syslog():
    """Without one, servers would skip the calls that log. /dev/log is a link, as with systemd."""
    cover("/dev")
    call("mount", "-n", "-t", "devpts", "devpts", "/dev/pts", "-o", "gid=5,mode=620")
    mount_empty(Path("/dev/shm"))
    listener = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
    listener.bind(str(SYSLOG))
    SYSLOG.chmod(0o666)
    Path("/dev/log").unlink(missing_ok=True)
    Path("/dev/log").symlink_to(SYSLOG)

    def receive():
        while True:
            append(MESSAGES, listener.recv(1 << 16).decode(errors="replace") + "\n")

    MESSAGES.touch()
    threading.Thread(target=receive, daemon=True).start()


def prepare(program, *folders):
    """Finds the server, and keeps what is written to /etc and the folders inside the sandbox."""
    path = need(program)
    if not has_other_users():
        raise Skip("the server changes user, which takes a real root")
    for folder in "/etc", *folders:
        cover(folder)
    start_syslog()
    replace("/etc/hosts", f"127.0.0.1 localhost {socket.gethostname()}\n192.0.2.2 client\n")
    replace("/etc/resolv.conf", "nameserver 127.0.0.1\n")
    return path


def replace(path, text):
    Path(path).unlink(missing_ok=True)
    Path(path).write_text(text)


def append(path, text):
    with open(path, "a") as file:
        file.write(text)


def make_folders(owner, *folders):
    """The sandbox starts without those in /run and /var/log."""
    call("install", "-d", "-o", owner, *folders)


def add_user():
    """The user "guest", whose password is the same. Returns the home folder."""
    home = WORK / "guest"
    hashed = call(need("openssl"), "passwd", "-6", "guest").decode().strip()
    call("useradd", "--no-log-init", "-m", "-d", home, "-s", "/bin/sh", "-p", hashed, "guest")
    return home


def dig(bed, *question):
    """The answer, or what went wrong. These servers answer only their own host at first."""
    return bed.leader.text("sh", "-c", '"$@" || :', "sh", need("dig"), "@127.0.0.1", "+short",
                           "+timeout=30", "+keepopen", *question).strip()


def start_name_server(bed):
    """A native one, which has the same address for every name below far.test."""
    configuration = WORK / "upstream.conf"
    configuration.write_text(f"""
        server:
            interface: 127.0.0.1@{UPSTREAM}
            username: ""
            use-syslog: no
            local-zone: "." refuse
            local-zone: "far.test." redirect
            local-data: "far.test. 1 A {FAR_ADDRESS}"
    """)
    run = bed.start([need("unbound"), "-d", "-p", "-c", configuration], protected=False)
    run.until(lambda: bed.leader.listens(UPSTREAM), "the other name server")
    return run


class Service:
    """A server and its clients. Making one prepares the host, and it can be started many times."""

    policy: str
    port: int
    command: Command
    # With which it natively answers SIGTERM.
    stop_status = 0
    # What a client must send before bytes of its choice, for the server to read those in one piece.
    opening = b""
    run: Run

    def __init__(self, bed):
        self.bed = bed
        self.helpers = []
        self.numbers = itertools.count(1)

    def start(self, *options, wrapper=(), protected=True):
        # In a session of its own, as under systemd: Apache signals its whole process group.
        self.run = self.bed.start([*wrapper, *self.command], *options, protected=protected,
                                  prefix=["setsid"])
        self.run.until(self.is_ready, "the server to be ready")

    def is_ready(self):
        return self.bed.leader.call("ss", "-Hltun", f"sport = :{self.port}")

    def connect(self):
        return socket.create_connection(("127.0.0.1", self.port), PATIENCE)

    def work(self):
        """One round of what its clients do."""
        raise NotImplementedError

    def reload(self):
        """Returns once the server has shown that it did."""
        raise NotImplementedError

    def signal_until(self, number, log, words):
        """Sends a signal, and waits for the words to be in the log once more."""
        before = log().count(words)
        self.run.signal(number)
        self.run.until(lambda: log().count(words) > before, f"the log to say '{words}'")

    def stop(self):
        expect_equal(self.run.process.poll(), None, "the server's status before SIGTERM")
        self.run.process.terminate()
        self.run.finish(self.stop_status)
        self.expect_gone()

    def expect_gone(self):
        self.bed.expect_nothing_left(but=[helper.pid for helper in self.helpers])
