"""The main job: lighttpd on the fast path, with a follower that touches nothing."""

import signal

from testbed.checks import expect, expect_equal
from testbed.clients import expect_page, fetch, wrk
from testbed.processes import sockets_of
from testbed.servers import LOGS, lighttpd, publish

from .common import LARGE, SMALL, await_growth, meanwhile

ACCESS_LOG = LOGS / "access.log"
LOGGING = f'''server.modules += ("mod_accesslog")
              accesslog.filename = "{ACCESS_LOG}"'''


def hold_load(bed, seconds, *options):
    pages = {name: publish(bed, name, size) for name, size in (("small", SMALL), ("large", LARGE))}
    run = lighttpd(bed).start(bed, *options)
    listeners = sockets_of(run.pid)
    for name, data in pages.items():
        expect_page(bed, name, data)
    wrk(bed, "small", seconds)
    expect_page(bed, "small", pages["small"])
    # ss no longer shows a connection that has ended, though lighttpd may have yet to close it.
    run.until(lambda: sockets_of(run.pid) == listeners, "lighttpd to close its connections")
    run.stop()
    bed.expect_nothing_left()
    return run


def expect_fast_path(run):
    calls = {way: run.counter(f"calls.{way}") for way in ("in_process", "lockstep", "private")}
    expect(calls["in_process"] >= 0.99 * sum(calls.values()), f"under 99% in process: {calls}")


def test_load(bed):
    expect_fast_path(hold_load(bed, 5))


def soak_load(bed):
    expect_fast_path(hold_load(bed, 60))


def test_all_in_lockstep(bed):
    run = hold_load(bed, 1, "--set", "monitor.level=none")
    expect_equal(run.counter("calls.in_process"), 0, "calls in process")


def test_two_remote_followers(bed):
    bed.add_follower()
    expect_followers(bed, [1, 1, 1])


def test_remote_and_local_follower(bed):
    expect_followers(bed, [2, 1], "--follower", "local")


def expect_followers(bed, variants, *options):
    data = publish(bed, "small", SMALL)
    run = lighttpd(bed).start(bed, *options)
    wrk(bed, "small", 1)
    expect_page(bed, "small", data)
    expect_equal([len(host.variants()) for host in (bed.leader, *bed.followers)], variants,
                 "variants on each host")
    run.stop()
    bed.expect_nothing_left()


def test_follower_touches_nothing(bed):
    publish(bed, "small", SMALL)
    server = lighttpd(bed, f'{LOGGING}\nserver.pid-file = "/run/lighttpd.pid"')
    expect(not bed.follower.path(server.command[-1]).exists(), "the hosts share their files")
    before = bed.follower.writable_files()

    run = server.start(bed)
    with meanwhile(wrk, bed, "small", 2):
        await_growth(run, ACCESS_LOG)
        (variant,) = bed.follower.variants()
        expect_equal(sockets_of(variant.pid), [], "the follower's sockets")
        expect_equal(bed.follower.writable_files() ^ before, set(), "changes while running")
    run.stop()
    bed.expect_nothing_left()
    expect_equal(bed.follower.writable_files() ^ before, set(), "changes on the follower's host")


def test_sigint_ends_it(bed):
    publish(bed, "small", SMALL)
    run = lighttpd(bed).start(bed)
    fetch(bed, "small")
    run.signal(signal.SIGINT)
    run.finish()
    bed.expect_nothing_left()


def test_sighup_does_not(bed):
    data = publish(bed, "small", SMALL)
    run = lighttpd(bed).start(bed)
    fetch(bed, "small")
    run.signal(signal.SIGHUP)
    run.until(lambda: "logfiles cycled" in run.stderr(), "lighttpd to handle SIGHUP")
    expect_page(bed, "small", data)
    run.stop()
