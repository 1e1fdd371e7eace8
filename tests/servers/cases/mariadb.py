"""MariaDB, with InnoDB tables."""

import signal

from testbed.checks import expect_equal, need
from testbed.sandbox import WORK

from . import trials
from .common import Service, make_folders, prepare

DATA = WORK / "data"


class Mariadb(Service):
    policy, port = "mariadb", 3306
    opening = b"\x20\0\0\1"  # A packet's length and number.

    def __init__(self, bed):
        super().__init__(bed)
        self.command = [prepare("mariadbd"), "--user=mysql", f"--datadir={DATA}"]
        make_folders("mysql", "/run/mysqld", DATA)
        bed.leader.call("mariadb-install-db", *self.command[1:], "--skip-test-db")

    def is_ready(self):
        return "ready for connections" in self.run.stderr()

    def ask(self, statements, *options):
        return self.bed.leader.text(need("mariadb"), *options, "-Ne", statements).split()

    def work(self):
        self.ask("create database if not exists shop; create user if not exists guest "
                 "identified by 'guest'; grant all on shop.* to guest")
        answers = self.ask("""
            create or replace table t (n int primary key, word varchar(40), key (word));
            insert into t select seq, md5(seq) from seq_1_to_100;
            begin; delete from t where n > 10; rollback;
            update t set word = uuid() where rand() < 0.1;
            alter table t add column more text;
            select sum(n) from t;
            select count(distinct a.word) from t a join t b using (word)
        """, "--host=127.0.0.1", "--user=guest", "--password=guest", "--database=shop")
        expect_equal(answers, ["5050", "100"], "the answers")

    def reload(self):
        self.run.signal(signal.SIGHUP)
        self.ask("flush privileges; flush logs; flush tables")


def test_queries(bed):
    trials.serve(Mariadb(bed))


def test_learned(bed):
    trials.learn(Mariadb(bed))


def test_attacked(bed):
    trials.attack(Mariadb(bed))


def soak_queries(bed):
    trials.soak(Mariadb(bed))
