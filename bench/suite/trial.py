"""One native or protected run, and the accounting around it."""

import contextlib
import resource
from dataclasses import dataclass, field
from pathlib import Path
from typing import Iterator, Sequence

from testbed.bed import Bed
from testbed.checks import Command, expect
from testbed.clients import Load
from testbed.host import Host
from testbed.run import Run
from testbed.servers import Server

from .results import Sample


@dataclass
class Trial:
    bed: Bed
    seconds: int
    protected: bool
    options: Sequence[str]
    # Processes that stand for the network or for another server. Their time, and that of their
    # children, is nobody's.
    bystanders: Sequence[int]
    recording: Path | None = None
    cpu_used: dict[str, float] = field(default_factory=dict)

    def start(self, program: Command) -> Run:
        return self.bed.start(program, *self.options, protected=self.protected)

    def serve(self, server: Server) -> Run:
        return server.start(self.bed, *self.options, protected=self.protected)

    @contextlib.contextmanager
    def beside(self, server: Server) -> Iterator[None]:
        """Runs another server natively on the leader's host."""
        run = server.start(self.bed, protected=False)
        self.bystanders = [*self.bystanders, run.pid]
        yield
        run.stop()

    def host_seconds(self, host: Host) -> float:
        seconds = 0.0
        for process in host.processes():
            if process.pid not in self.bystanders and process.parent not in self.bystanders:
                # One that has just ended is counted with its parent.
                with contextlib.suppress(OSError):
                    seconds += process.cpu_seconds() + process.ended_children_seconds()
        return seconds

    def cpu_seconds(self) -> dict[str, float]:
        # The client's programs are this process's only children that end during a measurement.
        children = resource.getrusage(resource.RUSAGE_CHILDREN)
        used = {"client": children.ru_utime + children.ru_stime,
                "leader": self.host_seconds(self.bed.leader)}
        if self.protected and self.bed.followers:
            used["follower"] = sum(map(self.host_seconds, self.bed.followers))
        return used

    @contextlib.contextmanager
    def counting_cpu(self) -> Iterator[None]:
        before = self.cpu_seconds()
        yield
        self.cpu_used = {host: used - before[host] for host, used in self.cpu_seconds().items()}

    def costs(self, run: Run, measured: float, in_all: float) -> Sample:
        """Per operation. The link's counters cover the whole run, and the CPU time only a part."""
        sample = {f"{host}_cpu_us": 1e6 * used / measured for host, used in self.cpu_used.items()}
        if self.protected:
            sample["link_bytes"] = run.counter("link.bytes_sent") / in_all
            sample["round_trips"] = run.counter("link.round_trips") / in_all
        if self.recording:
            expect("recording" not in run.notices(), f"the recording was cut: {run.notices()}")
            sample["recording_bytes"] = self.recording.stat().st_size / in_all
        return sample

    def sample(self, run: Run, load: Load, warm_up: Load) -> Sample:
        return {"rate": load.requests / load.seconds, "p50_us": load.p50_us, "p99_us": load.p99_us,
                **self.costs(run, load.requests, load.requests + warm_up.requests)}
