"""nginx with two workers, TLS and gzip."""

import gzip
import os
import signal

from testbed.checks import expect_equal, expect_in
from testbed.clients import expect_page, fetch, wrk
from testbed.processes import living
from testbed.servers import (CERTIFICATE, HTTP, HTTPS, LOGS, TLS_KEY, make_certificate, nginx,
                             page, publish)

from .common import LARGE, SMALL, await_growth, meanwhile, soak, one_core_soak

ACCESS_LOG = LOGS / "access.log"
WORKERS = 2


def start(bed, *options):
    publish(bed, "small.html", SMALL)
    publish(bed, "large", LARGE)
    make_certificate(bed)
    run = nginx(bed, WORKERS, f"""
        listen {bed.leader.address}:{HTTPS} ssl;
        ssl_protocols TLSv1.2 TLSv1.3;
        ssl_certificate {CERTIFICATE};
        ssl_certificate_key {TLS_KEY};
        gzip on;
        access_log {ACCESS_LOG};
    """).start(bed, *options)
    run.until(lambda: len(workers(run)) == WORKERS, "the workers")
    return run


def workers(run):
    return {process.pid for process in living() if process.parent == run.pid}


def check_pages(bed):
    for port in HTTP, HTTPS:
        expect_page(bed, "small.html", page(SMALL), port=port)
        expect_page(bed, "large", page(LARGE), port=port)
        packed = fetch(bed, "small.html", "--header", "Accept-Encoding: gzip", port=port)
        expect_equal(gzip.decompress(packed), page(SMALL), "the unpacked page")
        wrk(bed, "small.html", 1, port=port)


def check_reload(bed, run):
    old = workers(run)
    with meanwhile(wrk, bed, "small.html", 2, port=HTTPS, may_drop=True):
        await_growth(run, ACCESS_LOG)
        run.signal(signal.SIGHUP)
        run.until(lambda: len(now := workers(run)) == WORKERS and not now & old, "new workers")
    expect_page(bed, "small.html", page(SMALL), port=HTTPS)


def check_log_reopen(bed, run):
    def logged():
        fetch(bed, "small.html?reopened")
        return ACCESS_LOG.exists() and b"?reopened" in ACCESS_LOG.read_bytes()

    with meanwhile(wrk, bed, "small.html", 2):
        await_growth(run, ACCESS_LOG)
        ACCESS_LOG.replace(ACCESS_LOG.with_suffix(".old"))
        run.signal(signal.SIGUSR1)
        run.until(logged, "a line in the new log")


def expect_status(bed, words):
    status = bed.leader.text("sh", "-c", '"$@" || :', "sh", bed.build / "bin/dmvx", "status")
    expect_in(f"{1 + WORKERS} processes share memory and {words}", status, "dmvx status")


def test_status_says_why_workers_take_turns(bed):
    run = start(bed, "--set", "diversity.builds=any")
    expect_status(bed, "take turns, because the variants may run different builds")
    run.stop()


def test_pages(bed):
    run = start(bed)
    check_pages(bed)
    at_once = os.uname().machine == "x86_64" and run.events("start")[0]["arbiter"] == "seccomp"
    expect_status(bed, "run at once" if at_once else "take turns")
    expect_equal(len(bed.follower.variants()), 1 + WORKERS, "the follower's processes")
    run.stop()
    bed.expect_nothing_left()


def test_reload(bed):
    run = start(bed)
    check_reload(bed, run)
    run.stop()


def test_log_reopen(bed):
    run = start(bed)
    check_log_reopen(bed, run)
    run.stop()


def mixed_load(bed, run):
    with meanwhile(wrk, bed, "small.html", 2, close=True):
        check_pages(bed)
    check_reload(bed, run)
    check_log_reopen(bed, run)


def soak_mixed(bed):
    soak(bed, start, mixed_load)


def soak_mixed_on_one_core(bed):
    one_core_soak(bed, start, mixed_load)
