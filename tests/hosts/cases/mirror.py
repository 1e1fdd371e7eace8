"""A remote follower repeats the writes to a mirror tree, so what is read back need not travel."""

import hashlib

from testbed.checks import expect, expect_equal, need
from testbed.sandbox import WORK
from testbed.servers import page

TREE = WORK / "tree"
FILE = TREE / "file"
SIZE = 2 << 20
MIRROR = "--set", f"files.mirror={TREE}"

# These programs open the file themselves: a descriptor that a shell has duplicated has no copy.
PRINT = "awk 'BEGIN {{ for (i = 1; i <= 300000; i++) print i {} \"{}\" }}'"
WRITE = PRINT.format(">", FILE)
APPEND = PRINT.format(">>", FILE)
WRITTEN = "".join(f"{number}\n" for number in range(1, 300001)).encode()
PAUSE = "echo paused; read -r line"
READ_BACK = f"sha256sum {FILE}"

ROWS = 2000
QUERIES = f"""
    pragma cache_size = 10;
    create table t(id integer primary key, text);
    insert into t select value, printf('%0500d', value) from generate_series(1, {ROWS});
    update t set text = printf('%0500d', 2 * id);
    begin; delete from t where id % 2; rollback;
    select sum(text), sum(length(text)) from t;
    pragma integrity_check;
"""


def start(bed, script, *options):
    TREE.mkdir(exist_ok=True)
    return bed.start(["sh", "-ec", script], *options)


def finish(run, data):
    run.finish()
    expect_equal(run.stdout().split()[-2], hashlib.sha256(data).hexdigest(), "the bytes read back")
    expect_equal(FILE.read_bytes(), data, "the leader's file")
    return run


def expect_no_miss(run):
    expect_equal(run.counter("cache.misses"), 0, "cache misses")


def expect_saving(attempt):
    """Compares runs with and without the key."""
    plain, mirrored = attempt(), attempt(*MIRROR)
    expect_no_miss(mirrored)
    before, after = (run.counter("link.bytes_sent") for run in (plain, mirrored))
    expect(after < before / 4, f"the link carried {after} bytes, and {before} without a mirror")


def test_written(bed):
    expect_saving(lambda *options: finish(start(bed, f"{WRITE}; {READ_BACK}", *options), WRITTEN))


def test_redirected(bed):
    finish(start(bed, f"{WRITE}; seq 300000 >>{FILE}; {READ_BACK}", *MIRROR), 2 * WRITTEN)


def append_to_existing(bed, *options):
    bed.leader.write(FILE, page(SIZE))
    run = start(bed, f"{APPEND}; {READ_BACK}", *options)
    return finish(run, page(SIZE) + WRITTEN)


def test_existing(bed):
    bed.follower.write(FILE, page(SIZE))
    expect_saving(lambda *options: append_to_existing(bed, *options))


def test_existing_only_on_leader(bed):
    expect(append_to_existing(bed, *MIRROR).counter("cache.misses"), "no miss")


def test_existing_but_stale(bed):
    bed.follower.write(FILE, page(SIZE, seed=1))
    expect(append_to_existing(bed, *MIRROR).counter("cache.misses"), "no miss")


def test_sqlite(bed):
    def query(*options):
        TREE.mkdir(exist_ok=True)
        FILE.unlink(missing_ok=True)
        run = bed.start([need("sqlite3"), FILE, QUERIES], *options)
        run.finish()
        expect_equal(run.stdout(), f"{ROWS * (ROWS + 1)}|{500 * ROWS}\nok\n", "the results")
        return run

    expect_saving(query)


def start_and_pause(bed):
    run = start(bed, f"{WRITE}; echo new >{TREE}/new; {PAUSE}; {READ_BACK}", *MIRROR)
    run.until(lambda: "paused" in run.stdout(), "the file to be written")
    return run


def test_changed_by_another(bed):
    run = start_and_pause(bed)
    changed = WRITTEN[:5000] + b"!" + WRITTEN[5001:] + page(SIZE)
    FILE.write_bytes(changed)
    run.tell("\n")
    expect(finish(run, changed).counter("cache.misses"), "no miss")


def test_follower_keeps_its_files(bed):
    bed.follower.write(FILE, page(SIZE))
    before = bed.follower.writable_files()
    run = start_and_pause(bed)
    expect_equal(bed.follower.writable_files() ^ before, set(), "changes while running")
    run.tell("\n")
    expect_no_miss(finish(run, WRITTEN))
    bed.expect_nothing_left()
    expect_equal(bed.follower.writable_files() ^ before, set(), "changes on the follower's host")
    expect_equal(bed.follower.path(FILE).read_bytes(), page(SIZE), "the follower's own file")
