"""Every scenario: a workload, the hosts that it runs on, and dmvx's settings."""

import os
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import partial
from pathlib import Path
from typing import Callable, Iterator

from testbed import servers

from . import sites, workloads
from .results import Sample
from .trial import Trial


@dataclass(frozen=True)
class Scenario:
    name: str
    workload: Callable[[Trial], Sample]
    settings: tuple[str, ...] = ()
    gigabit: bool = False
    pinned: bool = False
    # On hosts of their own. With none, dmvx-run starts a local one.
    followers: int = 1
    # In each direction. With None there is no relay.
    delay_ms: int | None = None
    # Then both runs of a pair are protected, and the one that is called so is also recorded.
    recorded: bool = False

    def matches(self, pattern: str) -> bool:
        return any(fnmatchcase(self.name, pattern.rstrip("/") + end) for end in ("", "/*"))

    def fits_a_real_host(self) -> bool:
        return self.followers <= 1 and self.delay_ms is None


HELD = ("monitor.output=held",)
MODES = {"none": ("monitor.level=none",),
         "strict": ("monitor.checking=strict",),
         "relaxed": ("monitor.checking=relaxed",)}


def modes() -> Iterator[tuple[str, tuple[str, ...]]]:
    for name, settings in MODES.items():
        yield name, (*settings, "files.local=")
        yield f"{name}+local", settings


def dynamic_sites() -> Iterator[Scenario]:
    peers = (f"network.peers={sites.BACK_END}",)
    yield Scenario("site/proxy", sites.nginx_proxy, peers)
    yield Scenario("site/php", sites.php_fpm)
    yield Scenario("site/cgi", sites.cgi)
    yield Scenario("site/logged", sites.nginx_site, ("files.local=",))
    yield Scenario("site/apache2", sites.apache2)
    yield Scenario("site/pgbench", sites.postgresql)
    yield Scenario("site/haproxy", sites.haproxy, peers)
    yield Scenario("distant/proxy", sites.nginx_proxy, peers, delay_ms=1)
    yield Scenario("distant/php", sites.php_fpm, delay_ms=1)
    yield Scenario("distant/held", workloads.http, HELD, gigabit=True, delay_ms=1)
    yield Scenario("distant/held/100", partial(workloads.http, connections=100), HELD,
                   gigabit=True, delay_ms=1)


def everything() -> Iterator[Scenario]:
    http = workloads.http
    for mode, settings in modes():
        yield Scenario(f"lighttpd/gigabit/{mode}", http, settings, gigabit=True)
    for group, close in ("pinned", False), ("reconnect", True):
        for mode, settings in modes():
            yield Scenario(f"lighttpd/{group}/{mode}", partial(http, close=close), settings,
                           pinned=True)
    yield Scenario("held", http, HELD, gigabit=True)
    yield Scenario("held/100", partial(http, connections=100), HELD, gigabit=True)
    yield from dynamic_sites()
    for name, gigabit in ("gigabit", True), ("pinned", False):
        yield Scenario(f"record/{name}", http, gigabit=gigabit, pinned=not gigabit, recorded=True)
    if builds := os.environ.get("DMVX_LIGHTTPD_BUILDS"):
        sanitized = partial(workloads.sanitized, builds=Path(builds).resolve())
        yield Scenario("sanitizer/gigabit", sanitized, gigabit=True)
        yield Scenario("sanitizer/pinned", sanitized, pinned=True)
    yield Scenario("nginx", partial(http, server=servers.nginx), gigabit=True)
    yield Scenario("redis", workloads.redis_get, gigabit=True, pinned=True)
    for call in "getcwd", "read", "sched_yield":
        for mode, settings in MODES.items():
            yield Scenario(f"calls/{call}/{mode}", partial(workloads.calls, call=call),
                           (*settings, f"files.local={servers.PAGES}"), pinned=True)
    yield Scenario("start", workloads.start, followers=0)
    yield Scenario("idle", workloads.idle)

    for count in 10, 100, 1000:
        yield Scenario(f"connections/{count}", partial(http, connections=count), pinned=True)
    for name, size in workloads.SIZES.items():
        yield Scenario(f"size/{name}", partial(http, size=size), pinned=True)
    for count in 1, 2, 3:
        yield Scenario(f"followers/{count}", http, pinned=True, followers=count)
    for delay in 0, 1, 10:
        yield Scenario(f"delay/{delay}ms", http, pinned=True, delay_ms=delay)


ALL = list(everything())
