"""redis under load and while it saves, and the files that it leaves."""

from testbed.checks import call, expect, expect_equal, expect_in, need
from testbed.clients import redis_benchmark, redis_cli
from testbed.sandbox import WORK
from testbed.servers import redis

from .common import meanwhile, soak, one_core_soak
from .cpython import need_landmarks

DEBUG = "--enable-debug-command", "yes"
APPEND = "--appendonly", "yes"
WRITES = "-r", "1000", "-t", "set,incr,lpush,sadd,hset,zadd"


def info(bed, section):
    lines = redis_cli(bed, "INFO", section).splitlines()
    return dict(line.split(":", 1) for line in lines if ":" in line)


def in_background(bed, run, command, busy, status):
    """Runs a command that forks, to its successful end."""
    expect_in("started", redis_cli(bed, command), f"the reply to {command}")
    run.until(lambda: info(bed, "persistence")[busy] == "0", f"{command} to end")
    expect_equal(info(bed, "persistence")[status], "ok", status)


def save(bed, run):
    in_background(bed, run, "BGSAVE", "rdb_bgsave_in_progress", "rdb_last_bgsave_status")
    call(need("redis-check-rdb"), WORK / "dump.rdb")


def rewrite(bed, run):
    in_background(bed, run, "BGREWRITEAOF", "aof_rewrite_in_progress", "aof_last_bgrewrite_status")


def expect_files_to_load(bed, run, server):
    """After the run ends, a native server reads the same data from its files."""
    digest = redis_cli(bed, "DEBUG", "DIGEST")
    expect(digest.strip("0"), "the database is empty")
    run.stop()
    native = server.start(bed, protected=False)
    native.until(lambda: info(bed, "persistence")["loading"] == "0", "the files to load")
    expect_equal(redis_cli(bed, "DEBUG", "DIGEST"), digest, "the digest of the loaded data")
    native.stop()


def test_benchmark(bed):
    run = redis(bed).start(bed)
    loads = redis_benchmark(bed, 1000)
    expect({"SET", "GET", "LPOP", "SPOP"} <= loads.keys(), f"tests are missing: {list(loads)}")
    expect_equal(redis_cli(bed, "GET", "counter:__rand_int__"), "1000", "the counter")
    expect_equal(info(bed, "everything")["process_id"], str(run.pid), "the pid in INFO")
    run.stop()


def test_io_threads(bed):
    """Its threads hand work to each other by polling, and never sleep under load."""
    need_landmarks()
    run = redis(bed, "--io-threads", "2").start(bed)
    redis_benchmark(bed, 3000, "-c", "50", "-t", "incr")
    expect_equal(redis_cli(bed, "GET", "counter:__rand_int__"), "3000", "the counter")
    expect(int(info(bed, "stats")["io_threaded_writes_processed"]), "no thread wrote a reply")
    run.stop()


def test_bgsave(bed):
    server = redis(bed, *DEBUG)
    run = server.start(bed)
    with meanwhile(redis_benchmark, bed, 2000, *WRITES):
        save(bed, run)
    save(bed, run)
    expect_files_to_load(bed, run, server)


def test_aof_rewrite(bed):
    server = redis(bed, *DEBUG, *APPEND)
    run = server.start(bed)
    redis_benchmark(bed, 500, *WRITES)
    with meanwhile(redis_benchmark, bed, 2000, *WRITES):
        rewrite(bed, run)
    expect_files_to_load(bed, run, server)
    call(need("redis-check-aof"), WORK / "appendonlydir/appendonly.aof.manifest")


def start(bed):
    return redis(bed, *APPEND, "--auto-aof-rewrite-percentage", "0").start(bed)


def mixed_load(bed, run):
    with meanwhile(redis_benchmark, bed, 5000, "-r", "10000"):
        save(bed, run)
        expect_in("used_memory:", redis_cli(bed, "INFO", "everything"), "INFO")
        rewrite(bed, run)
    redis_cli(bed, "FLUSHALL", "ASYNC")


def soak_mixed(bed):
    soak(bed, start, mixed_load)


def soak_mixed_on_one_core(bed):
    one_core_soak(bed, start, mixed_load)
