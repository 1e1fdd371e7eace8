"""PostgreSQL, with a cluster made as Debian's package makes it."""

import signal
from pathlib import Path

from testbed.checks import expect, expect_equal, expect_in
from testbed.sandbox import WORK

from . import trials
from .common import Service, append, make_folders, prepare

DATA = WORK / "data"
AS_OWNER = ["setpriv", "--reuid=postgres", "--regid=postgres", "--init-groups"]
COUNT = "select count(*) from pgbench_history"


class Postgresql(Service):
    policy, port = "postgresql", 5440

    def __init__(self, bed):
        super().__init__(bed)
        create = prepare("pg_createcluster")
        self.server = max(Path("/usr/lib/postgresql").glob("*/bin/postgres"))
        version = self.server.parts[-3]
        make_folders("postgres", "/run/postgresql")
        bed.leader.call(create, version, "site", f"--datadir={DATA}", f"--port={self.port}",
                        "--", "-N")
        self.configuration = f"/etc/postgresql/{version}/site/postgresql.conf"
        self.command = [*AS_OWNER, self.server, "-c", f"config_file={self.configuration}"]
        self.has_tables = False

    def is_ready(self):
        return "ready to accept" in self.run.stderr()

    def client(self, program, *words):
        return self.bed.leader.text(*AS_OWNER, self.server.with_name(program),
                                    f"--port={self.port}", *words)

    def work(self):
        if not self.has_tables:
            self.client("pgbench", "--initialize")
            self.has_tables = True
        expect_in("processed: 40/40", self.client("pgbench", "-c2", "-t20"), "pgbench's report")
        plan = self.client("psql", "-c", "set force_parallel_mode = on",
                           "-c", f"explain analyze {COUNT}")
        expect_in("Workers Launched: 1", plan, "the plan")

    def reload(self):
        size = f"{4 + next(self.numbers)}MB"
        append(self.configuration, f"work_mem = {size}\n")
        self.signal_until(signal.SIGHUP, self.run.stderr, "changed to")
        expect_equal(self.client("psql", "-Atc", "show work_mem"), f"{size}\n", "the new setting")


def test_recovery(bed):
    with trials.running(Postgresql(bed)) as server:
        server.work()
        writer = server.client("psql", "-Atc", "select pid from pg_stat_activity "
                                               "where backend_type = 'walwriter'")
        bed.leader.kill(int(writer), signal.SIGKILL)
        server.run.until(lambda: server.run.stderr().count("ready to accept") == 2, "the recovery")
        expect_equal(server.client("psql", "-Atc", COUNT), "40\n", "the transactions")
        server.work()


def test_backup(bed):
    with trials.running(Postgresql(bed)) as server:
        server.work()
        make_folders("postgres", WORK / "backup")
        server.client("pg_basebackup", "--checkpoint=fast", "--no-sync", f"--pgdata={WORK}/backup")
        expect((WORK / "backup/backup_manifest").exists(), "the backup has no manifest")


def test_queries(bed):
    trials.serve(Postgresql(bed))


def test_learned(bed):
    trials.learn(Postgresql(bed))


def test_attacked(bed):
    trials.attack(Postgresql(bed))


def soak_queries(bed):
    trials.soak(Postgresql(bed))
