"""Honest runs of real servers replay to their end, once their pages are gone."""

import shutil
import signal

from testbed import servers
from testbed.checks import expect_equal, expect_in
from testbed.clients import expect_page, h2load, redis_benchmark, redis_cli

from .common import RECORDING, expect_end

# Found through the path that common.py adds.
from hosts.cases import lighttpd

SIZE = 4096


def finish(bed, run, replays):
    run.stop()
    expect_equal(run.notices().count("recording"), 0, "the notices about the recording")
    shutil.rmtree(servers.PAGES, ignore_errors=True)
    for number in range(replays):
        expect_end(bed, 0, "--variant", str(1 - number % 2))


def check_lighttpd(bed, requests, replays):
    bed.link_options += ["--record", RECORDING]
    run = lighttpd.start(bed)
    page = servers.publish(bed, "page", SIZE)
    expect_page(bed, "page", page, port=servers.HTTPS)
    lighttpd.check_cgi(bed, 1000)
    lighttpd.check_cgi(bed, 100000, port=servers.HTTPS)
    h2load(bed, "page", SIZE, requests)
    finish(bed, run, replays)


def check_nginx(bed, requests, replays):
    servers.publish(bed, "page", SIZE)
    run = servers.nginx(bed, workers=2).start(bed, "--record", RECORDING)
    h2load(bed, "page", SIZE, requests)
    run.signal(signal.SIGUSR1)
    h2load(bed, "page", SIZE, requests)
    finish(bed, run, replays)


def check_redis(bed, requests, replays):
    run = servers.redis(bed).start(bed, "--record", RECORDING)
    redis_benchmark(bed, requests, "-t", "set,get,lpush")
    expect_in("started", redis_cli(bed, "BGSAVE"), "the reply")
    run.until(lambda: "saving terminated with success" in run.stdout(), "the snapshot")
    finish(bed, run, replays)


def test_lighttpd(bed):
    check_lighttpd(bed, 200, 1)


def test_nginx(bed):
    check_nginx(bed, 200, 1)


def test_redis(bed):
    check_redis(bed, 200, 1)


def soak_lighttpd(bed):
    check_lighttpd(bed, 10000, 10)


def soak_nginx(bed):
    check_nginx(bed, 10000, 10)


def soak_redis(bed):
    check_redis(bed, 10000, 10)
