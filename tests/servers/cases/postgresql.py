"""PostgreSQL, with a cluster made as Debian's package makes it."""

import signal
from pathlib import Path

from testbed.checks import expect_equal, expect_in
from testbed.sandbox import WORK

from .common import append, make_folders, prepare, start, stop

DATA = WORK / "data"
AS_OWNER = ["setpriv", "--reuid=postgres", "--regid=postgres", "--init-groups"]
PORT = 5440
COUNT = "select count(*) from pgbench_history"


def test_queries(bed):
    create = prepare("pg_createcluster")
    server = max(Path("/usr/lib/postgresql").glob("*/bin/postgres"))
    version = server.parts[-3]
    make_folders("postgres", "/run/postgresql")
    bed.leader.call(create, version, "site", f"--datadir={DATA}", f"--port={PORT}", "--", "-N")
    configuration = f"/etc/postgresql/{version}/site/postgresql.conf"
    run = start(bed, PORT, [*AS_OWNER, server, "-c", f"config_file={configuration}"],
                "--set", f"files.unchecked={DATA},/dev/shm")
    run.until(lambda: "ready to accept" in run.stderr(), "the server")

    def client(program, *words):
        return bed.leader.text(*AS_OWNER, server.with_name(program), f"--port={PORT}", *words)

    client("pgbench", "--initialize")
    expect_in("processed: 40/40", client("pgbench", "-c2", "-t20"), "pgbench's report")
    append(configuration, "work_mem = 5MB\n")
    run.signal(signal.SIGHUP)
    run.until(lambda: "changed to" in run.stderr(), "the reload")
    expect_equal(client("psql", "-Atc", "show work_mem"), "5MB\n", "the new setting")
    plan = client("psql", "-c", "set force_parallel_mode = on", "-c", f"explain analyze {COUNT}")
    expect_in("Workers Launched: 1", plan, "the plan")
    writer = client("psql", "-Atc", "select pid from pg_stat_activity "
                                    "where backend_type = 'walwriter'")
    bed.leader.kill(int(writer), signal.SIGKILL)
    run.until(lambda: run.stderr().count("ready to accept") == 2, "the recovery")
    expect_equal(client("psql", "-Atc", COUNT), "40\n", "the transactions")
    stop(bed, run)
