"""Private namespaces for this process, so that nothing it starts, mounts or writes outlives it."""

import os
import signal
import sys
from pathlib import Path
from typing import Sequence

from .checks import SYSTEM_PATH, Failure, Skip, call, need

SOURCE = Path(__file__).resolve().parents[3]

# Each host has its own, empty at first.
PRIVATE = [Path(name) for name in
           ("/run", "/tmp", "/var/tmp", "/dev/shm", "/var/log", "/var/www", "/var/cache")]
WORK = Path("/run/test")
PROGRAMS = WORK / "bin"

UNSHARE = ["--mount", "--pid", "--fork", "--kill-child", "--mount-proc"]
INSIDE = "DMVX_SANDBOX"


def mount_empty(folder: Path) -> None:
    call("mount", "-n", "-t", "tmpfs", "tmpfs", folder)


def make_private(keep: Sequence[Path]) -> None:
    """Covers the writable folders, but for the trees to keep."""
    hidden = {tree: os.open(tree, os.O_PATH) for tree in sorted(keep)
              if any(tree.is_relative_to(folder) for folder in PRIVATE)}
    for folder in PRIVATE:
        if folder.is_dir():
            mount_empty(folder)
    for tree, fd in hidden.items():
        tree.mkdir(parents=True, exist_ok=True)
        call("mount", "-n", "--no-canonicalize", "--rbind", f"/proc/self/fd/{fd}", tree,
             keep_fds=[fd])
        os.close(fd)
    PROGRAMS.mkdir(parents=True)
    WORK.chmod(0o1777)


def has_other_users() -> bool:
    """Whether a server can drop its privileges, which takes a real root."""
    return Path("/proc/self/uid_map").read_text().split()[2] != "1"


def unshare_command(own_network: bool) -> list[str]:
    plain = [need("unshare"), *UNSHARE, *(["--net"] if own_network else [])]
    reason = ""
    for command in [plain, [*plain, "--map-root-user"]] if own_network else [plain]:
        try:
            call(*command, "mount", "-n", "-t", "tmpfs", "tmpfs", "/run")
            return command
        except Failure as failure:
            reason = str(failure).splitlines()[-1]
    raise Skip(f"cannot make namespaces: {reason}")


def enter(keep: Sequence[Path], own_network: bool = True) -> None:
    """Starts this program again in new namespaces, and returns there."""
    if not os.environ.pop(INSIDE, None):
        # The shell is the first process, and reaps orphans.
        command = [*unshare_command(own_network), "sh", "-c", '"$@"; exit', "sh",
                   sys.executable, *sys.argv]
        os.execve(command[0], command, {**os.environ, INSIDE: "1"})

    os.umask(0o022)
    make_private([SOURCE, *keep])
    os.chdir(WORK)
    settings = {name: value for name, value in os.environ.items() if name.startswith("DMVX_")}
    os.environ.clear()
    os.environ.update(settings, PATH=SYSTEM_PATH, HOME=str(WORK), LC_ALL="C")
    # A background job inherits these as ignored, and would pass that on.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    for number in signal.SIGHUP, signal.SIGQUIT:
        signal.signal(number, signal.SIG_DFL)
