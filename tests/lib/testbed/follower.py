"""A follower's host, and the dmvxd on it."""

import signal
import subprocess
from pathlib import Path
from typing import Sequence

from .checks import PATIENCE, expect, until
from .host import Host, OtherHost
from .processes import Process
from .sandbox import PROGRAMS, SOURCE, WORK

PORT = 7447
KEY = WORK / "link.key"
LOG = Path("/var/log/dmvxd.log")


class Follower(Host):
    build: Path
    daemon_pid = 0

    @property
    def output(self) -> Path:
        return WORK / f"dmvxd-{self.address}.out"

    def start_daemon(self, allow: Sequence[str | Path] = (), options: Sequence[str] = ()) -> None:
        """By default it allows the system's programs, the project's, and those in PROGRAMS."""
        allow = allow or ["/usr", "/bin", "/lib", SOURCE, self.build, PROGRAMS]
        command = self.command(self.build / "bin/dmvxd", "--listen", f"{self.address}:{PORT}",
                               "--key", KEY, "--log", LOG, *options,
                               *(word for path in allow for word in ("--allow", path)))
        before = [process.pid for process in self.all_processes()]
        self.output.unlink(missing_ok=True)
        with self.output.open("ab") as output:
            self.daemon = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=output,
                                           stderr=output)

        def ready() -> bool:
            expect(self.daemon.poll() is None, f"dmvxd ended: {self.output.read_text()}")
            return "dmvxd: listening on" in self.output.read_text()

        until(ready, "dmvxd to listen")
        self.daemon_pid = min(p.pid for p in self.all_processes()
                              if p.name == "dmvxd" and p.pid not in before)

    def stop_daemon(self) -> None:
        self.kill(self.daemon_pid, signal.SIGTERM)
        self.daemon.wait(PATIENCE)
        self.daemon_pid = 0

    def restart_daemon(self, allow: Sequence[str | Path] = ()) -> None:
        self.stop_daemon()
        self.start_daemon(allow)

    def processes(self) -> list[Process]:
        """The daemon counts as part of the host."""
        return [process for process in self.all_processes() if process.pid != self.daemon_pid]

    def writable_files(self) -> set[str]:
        return {line for line in super().writable_files() if not line.startswith(f"{LOG} ")}

    def report(self) -> str:
        if not self.output.exists():
            return ""
        return (f"--- dmvxd on {self.address}\n{self.output.read_text(errors='replace')[-8000:]}"
                + self.read(LOG)[-8000:])


class OtherFollower(Follower, OtherHost):
    def __init__(self, address: str, build: Path) -> None:
        super().__init__(address, keep=[SOURCE, build])
        self.build = build
        self.write(KEY, KEY.read_bytes(), 0o600)
