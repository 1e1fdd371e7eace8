"""One run of a program, native or under dmvx-run, and what it leaves behind."""

import json
import subprocess
import tempfile
from pathlib import Path
from signal import SIGTERM
from typing import Any, Callable, Sequence

from .checks import PATIENCE, Command, Failure, T, expect, expect_equal, until

DIVERGED = 86
FOLLOWER_LOST = 87
CANNOT_START = 125


def refusing(build: Path, *rules: str) -> list[str | Path]:
    """A prefix that installs a seccomp filter. tests/operating/refusing.c describes the rules."""
    return [build / "tests/operating/refusing", " ".join(rules)]


class Run:
    def __init__(self, build: Path, folder: Path, program: Command, options: Command | None,
                 prefix: Command = (), leader_build: Path | None = None) -> None:
        """Starts the program, natively if the options are None. Its input is an open pipe."""
        self.build = build
        self.protected = options is not None
        self.folder = Path(tempfile.mkdtemp(prefix="run-", dir=folder))
        self.log = self.folder / "log"
        monitor: Command = [] if options is None else [
            (leader_build or build) / "bin/dmvx-run", "--log", self.log, "--stats",
            self.folder / "stats", *options, "--"]
        self.command = [str(word) for word in (*prefix, *monitor, *program)]
        with open(self.folder / "out", "ab") as out, open(self.folder / "err", "ab") as err:
            self.process = subprocess.Popen(self.command, stdin=subprocess.PIPE, stdout=out,
                                            stderr=err, bufsize=0)
        self.pid = self.process.pid
        self.may_stop: Callable[[], bool] = lambda: True

    def read(self, name: str) -> str:
        file = self.folder / name
        return file.read_text(errors="replace") if file.exists() else ""

    def stdout(self) -> str:
        return self.read("out")

    def stderr(self) -> str:
        return self.read("err")

    def events(self, *kinds: str) -> list[dict[str, Any]]:
        whole_lines = self.read("log").split("\n")[:-1]
        return [event for event in map(json.loads, whole_lines) if event["event"] in kinds]

    def notices(self) -> str:
        return "\n".join(event["message"] for event in self.events("notice"))

    def counter(self, name: str) -> int:
        """A counter from --stats, such as "calls.lockstep"."""
        group, key = name.split(".")
        return int(json.loads(self.read("stats"))[group][key])

    def tell(self, text: str) -> None:
        assert self.process.stdin
        self.process.stdin.write(text.encode())

    def end_input(self) -> None:
        assert self.process.stdin
        self.process.stdin.close()

    def signal(self, number: int) -> None:
        self.process.send_signal(number)

    def until(self, probe: Callable[[], T | None], what: str) -> T:
        """Polls for as long as the program lives."""
        def while_alive() -> T | None:
            status = self.process.poll()
            result = probe()
            expect(result or status is None, f"status {status} while waiting for {what}")
            return result

        return until(while_alive, what)

    def wait(self, timeout: float = PATIENCE) -> int:
        """The exit status, or minus the signal."""
        try:
            return self.process.wait(timeout)
        except subprocess.TimeoutExpired:
            raise Failure(f"the program still runs after {timeout:g} s") from None

    def finish(self, status: int = 0, alarms: Sequence[str] = (),
               timeout: float = PATIENCE) -> None:
        """Waits for the program to end with just this status and these alarms."""
        expect_equal(self.wait(timeout), status, "exit status")
        self.expect_alarms(*alarms)

    def expect_alarms(self, *alarms: str) -> None:
        logged = tuple(event["event"] for event in self.events("divergence", "follower-lost"))
        expect_equal(logged, alarms, "alarms")

    def stop(self, number: int = SIGTERM) -> None:
        """Ends a server, which must go quietly."""
        self.until(self.may_stop, "the server to close its connections")
        expect_equal(self.process.poll(), None, "the server's status before it is stopped")
        self.signal(number)
        self.finish()

    def show(self) -> str:
        """What `dmvx log show` says."""
        return subprocess.run([self.build / "bin/dmvx", "log", "show", self.log], timeout=PATIENCE,
                              stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True,
                              errors="replace").stdout

    def report(self) -> str:
        parts = {name: self.read(name)[-8000:] for name in ("out", "err", "log", "stats")}
        if self.log.exists():
            parts["dmvx log show"] = self.show()
        return (f"--- {' '.join(self.command)}\nstatus: {self.process.poll()}\n"
                + "".join(f"--- {name}\n{text}\n" for name, text in parts.items() if text))
