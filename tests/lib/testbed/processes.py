"""The sandbox's processes, as /proc shows them."""

import contextlib
import os
import signal
import time
from dataclasses import dataclass
from pathlib import Path

from .checks import expect


@dataclass(frozen=True)
class Process:
    pid: int
    name: str
    parent: int
    tracer: int
    network: str

    def cpu_seconds(self) -> float:
        """User and system time of all its threads, from the clock of clock_getcpuclockid()."""
        return time.clock_gettime(~self.pid << 3 | 2)

    def ended_children_seconds(self) -> float:
        """The same for the children that it has waited for, in whole clock ticks."""
        fields = Path(f"/proc/{self.pid}/stat").read_text().rpartition(")")[2].split()
        return (int(fields[13]) + int(fields[14])) / os.sysconf("SC_CLK_TCK")


def kill(pid: int, number: int = signal.SIGKILL) -> None:
    # To the kernel, 0 means the whole process group, which reaches outside the sandbox.
    expect(pid > 0, "the process to signal does not exist")
    os.kill(pid, number)


def sockets_of(pid: int) -> list[str]:
    targets = []
    for link in Path(f"/proc/{pid}/fd").iterdir():
        with contextlib.suppress(FileNotFoundError):
            targets.append(os.readlink(link))
    return [target for target in targets if target.startswith("socket:")]


def network_of(pid: int) -> str:
    return os.readlink(f"/proc/{pid}/ns/net")


def parse_status(text: str, network: str) -> Process:
    status = {key: value.strip() for key, _, value in (x.partition(":") for x in text.splitlines())}
    return Process(int(status["Pid"]), status["Name"], int(status["PPid"]),
                   int(status["TracerPid"]), network)


def living() -> list[Process]:
    """Zombies have no namespaces, and so are left out."""
    found = []
    for pid in sorted(int(name) for name in os.listdir("/proc") if name.isdigit()):
        with contextlib.suppress(OSError):
            found.append(parse_status(Path(f"/proc/{pid}/status").read_text(), network_of(pid)))
    return found


def child_of(pid: int) -> Process | None:
    return next((process for process in living() if process.parent == pid), None)
