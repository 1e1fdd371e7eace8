"""MariaDB, with an InnoDB table."""

import signal

from testbed.checks import expect_equal, need
from testbed.sandbox import WORK

from .common import make_folders, prepare, start, stop

DATA = WORK / "data"


def test_queries(bed):
    mariadbd = prepare("mariadbd")
    make_folders("mysql", "/run/mysqld", DATA)
    bed.leader.call("mariadb-install-db", "--user=mysql", f"--datadir={DATA}", "--skip-test-db")
    run = start(bed, 3306, [mariadbd, "--user=mysql", f"--datadir={DATA}"], "--policy", "mariadb")
    run.until(lambda: "ready for connections" in run.stderr(), "the server")

    def ask(statements):
        return bed.leader.text(need("mariadb"), "-Ne", statements).strip()

    ask("create database shop; use shop; create table t (n int primary key); "
        "insert into t select seq from seq_1_to_1000")
    run.signal(signal.SIGHUP)
    expect_equal(ask("select sum(n) from shop.t"), "500500", "the sum")
    stop(bed, run)
