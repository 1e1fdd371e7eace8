"""The work that is measured. Each function makes one run, checks it, and returns its figures."""

import os
import select
import statistics
import time
from dataclasses import replace
from pathlib import Path
from typing import Callable

from testbed import servers
from testbed.bed import Bed
from testbed.checks import PATIENCE, expect, expect_equal
from testbed.clients import expect_page, redis_benchmark, redis_cli, wrk

from .results import Sample
from .trial import Trial

KIB = 1 << 10
MIB = 1 << 20
SIZES = {"1KiB": KIB, "4KiB": 4 * KIB, "64KiB": 64 * KIB, "1MiB": MIB, "10MiB": 10 * MIB}
STARTS = 20


def page_name(size: int) -> str:
    return f"bench-{size}.html"


def write_pages(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for size in SIZES.values():
        (folder / page_name(size)).write_bytes(servers.page(size))


def http(trial: Trial, server: Callable[[Bed], servers.Server] = servers.lighttpd,
         size: int = 4 * KIB, connections: int = 10, close: bool = False) -> Sample:
    bed, name = trial.bed, page_name(size)
    data = servers.publish(bed, name, size)
    run = trial.serve(server(bed))
    expect_page(bed, name, data)
    warm_up = wrk(bed, name, 1, connections, close)
    with trial.counting_cpu():
        load = wrk(bed, name, trial.seconds, connections, close)
    expect_page(bed, name, data)
    run.stop()
    return trial.sample(run, load, warm_up)


def sanitized(trial: Trial, builds: Path) -> Sample:
    """The folder holds what bench/build-lighttpd has made."""
    def server(bed: Bed) -> servers.Server:
        # Those modules are libraries, and are not built.
        stock = servers.lighttpd(bed, 'server.compat-module-load = "disable"\n'
                                      'server.modules = ("mod_staticfile")')
        return replace(stock, command=[builds / "plain", *stock.command[1:]])

    options = [*trial.options, "--follower-exec", str(builds / "sanitized")]
    return http(replace(trial, options=options), server)


def redis_get(trial: Trial) -> Sample:
    bed, key, value = trial.bed, "key:__rand_int__", "xxx"
    run = trial.serve(servers.redis(bed))
    redis_cli(bed, "SET", key, value)
    # redis-benchmark takes a count and no duration.
    warm_up = redis_benchmark(bed, 20000, "-t", "get")["GET"]
    requests = round(trial.seconds * warm_up.requests / warm_up.seconds)
    with trial.counting_cpu():
        load = redis_benchmark(bed, requests, "-t", "get")["GET"]
    expect_equal(redis_cli(bed, "GET", key), value, "the value")
    expect("keyspace_misses:0" in redis_cli(bed, "INFO", "stats"), "a GET missed its key")
    run.stop()
    return trial.sample(run, load, warm_up)


def calls(trial: Trial, call: str) -> Sample:
    servers.publish(trial.bed, page_name(MIB), MIB)
    run = trial.start([trial.bed.build / "bench/bench-calls", call, str(trial.seconds),
                       servers.PAGES / page_name(MIB)])
    run.until(run.stdout, "the program to start")
    with trial.counting_cpu():
        run.tell("\n")
        # Polling meanwhile would take time from it.
        time.sleep(trial.seconds)
        count, seconds = map(float, run.until(lambda: run.stdout().split()[1:], "the result"))
    run.end_input()
    run.finish()
    return {"rate": count / seconds, **trial.costs(run, count, count)}


def start(trial: Trial) -> Sample:
    times = []
    for _ in range(STARTS):
        begin = time.monotonic()
        run = trial.start(["true"])
        # Popen.wait() with a timeout polls too coarsely.
        ended = os.pidfd_open(run.pid)
        select.select([ended], [], [], PATIENCE)
        times.append(time.monotonic() - begin)
        os.close(ended)
        run.end_input()
        run.finish()
        trial.bed.expect_nothing_left()
    return {"rate": 1 / statistics.median(times), "p50_us": 1e6 * statistics.median(times),
            "p99_us": 1e6 * max(times), **trial.costs(run, 1, 1)}


def idle(trial: Trial) -> Sample:
    """The operation is one second of waiting."""
    bed, name = trial.bed, page_name(4 * KIB)
    data = servers.publish(bed, name, 4 * KIB)
    run = trial.serve(servers.lighttpd(bed))
    expect_page(bed, name, data)
    time.sleep(1)
    with trial.counting_cpu():
        time.sleep(trial.seconds)
    run.stop()
    # The link's counters would show the start and not the wait.
    costs = trial.costs(run, trial.seconds, trial.seconds)
    return {key: value for key, value in costs.items() if key.endswith("_cpu_us")}
