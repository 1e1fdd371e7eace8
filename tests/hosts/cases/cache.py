"""The follower's copy of a local file is only a cache."""

from testbed.checks import expect, expect_equal
from testbed.clients import expect_page, fetch, wrk
from testbed.servers import PAGES, lighttpd, page, publish

from .common import SMALL, meanwhile

COPY = PAGES / "small"


def misses_with(bed, spoil):
    """Serves the page after the follower's copy has been spoilt."""
    data = publish(bed, COPY.name, SMALL)
    spoil(bed.follower.path(COPY))
    run = lighttpd(bed).start(bed)
    for _ in range(3):
        expect_page(bed, COPY.name, data)
    wrk(bed, COPY.name, 1)
    run.stop()
    return run.counter("cache.misses")


def test_equal(bed):
    expect_equal(misses_with(bed, lambda copy: None), 0, "cache misses")


def test_stale(bed):
    expect(misses_with(bed, lambda copy: copy.write_bytes(page(SMALL)[:-1] + b"!")), "no miss")


def test_short(bed):
    expect(misses_with(bed, lambda copy: copy.write_bytes(page(SMALL)[:100])), "no miss")


def test_missing(bed):
    expect(misses_with(bed, lambda copy: copy.unlink()), "no miss")


def test_changing(bed):
    data = publish(bed, COPY.name, SMALL)
    run = lighttpd(bed).start(bed)
    with meanwhile(wrk, bed, COPY.name, 2) as load:
        while not load.done():
            for content in page(SMALL, seed=1), b"", data, page(2 * SMALL):
                bed.follower.path(COPY).write_bytes(content)
                expect_page(bed, COPY.name, data)
    run.stop()
    expect(run.counter("cache.misses"), "no miss")


def test_leader_updated_first(bed):
    old, new = publish(bed, COPY.name, SMALL), page(SMALL, seed=1)
    run = lighttpd(bed).start(bed)
    expect_page(bed, COPY.name, old)
    bed.leader.write(COPY, new)
    run.until(lambda: fetch(bed, COPY.name) == new, "the new page")
    run.stop()
    expect(run.counter("cache.misses"), "no miss")
