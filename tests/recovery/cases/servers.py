"""Real servers across a recovery."""

import contextlib
import socket
import subprocess
import threading
from pathlib import Path

from testbed import servers
from testbed.checks import PATIENCE, Skip, call, expect, expect_equal, need
from testbed.clients import redis_cli
from testbed.sandbox import WORK, has_other_users

from .common import RECOVER


@contextlib.contextmanager
def writing(write):
    """Calls write() with one number after another. Gives those that it said were acknowledged."""
    acknowledged, done, errors = [], threading.Event(), []

    def keep_writing():
        number = 0
        try:
            while not done.is_set():
                number += 1
                if write(number):
                    acknowledged.append(number)
        except Exception as error:
            errors.append(error)

    thread = threading.Thread(target=keep_writing)
    thread.start()
    try:
        yield acknowledged
    finally:
        done.set()
        thread.join()
    expect_equal(errors, [], "what the writer met")


def await_writes(run, acknowledged):
    before = len(acknowledged)
    run.until(lambda: len(acknowledged) > before + 5, "more writes")


def test_redis_loses_no_write(bed):
    def send(command):
        with socket.create_connection((bed.leader.address, servers.REDIS), PATIENCE) as connection:
            with contextlib.suppress(ConnectionResetError):
                connection.sendall(f"{command}\r\n".encode())
                return connection.recv(100)

    # The shipped policy would let the crash report differ.
    strict = "--set=files.logs=checked", "--set=files.unchecked="
    run = servers.redis(bed, "--appendonly", "yes", "--appendfsync", "always",
                        "--enable-debug-command", "yes").start(bed, *RECOVER, *strict)
    with writing(lambda number: send(f"SADD written {number}") == b":1\r\n") as acknowledged:
        for count in 1, 2, 3:
            await_writes(run, acknowledged)
            send("DEBUG SEGFAULT")  # Its crash report holds addresses of code.
            run.until(lambda: len(run.events("recovered")) == count, "the recovery")
        await_writes(run, acknowledged)
    kept = set(map(int, redis_cli(bed, "SMEMBERS", "written").split()))
    expect(kept >= set(acknowledged), f"lost: {set(acknowledged) - kept}")
    run.process.terminate()
    run.finish(0, ["divergence"] * 3)
    bed.expect_nothing_left()


def test_ssh_session_outlives_another(bed):
    sshd, key, host_key = need("sshd"), WORK / "key", WORK / "host-key"
    if not has_other_users():
        raise Skip("sshd needs a second user")
    for path in key, host_key:
        call("ssh-keygen", "-qN", "", "-ted25519", "-f", path)
    Path("/run/sshd").mkdir(exist_ok=True)
    run = bed.start([sshd, "-Def/dev/null", "-p2222", "-h", host_key, "-oStrictModes=no",
                     f"-oAuthorizedKeysFile={key}.pub"], "--policy=sshd", *RECOVER)
    run.until(lambda: bed.leader.listens(2222), "sshd")
    ssh = ["ssh", "-F/dev/null", "-p2222", "-i", key, "-oBatchMode=yes", "-oLogLevel=error",
           "-oStrictHostKeyChecking=no", "-oUserKnownHostsFile=/dev/null", bed.leader.address]
    with subprocess.Popen([*ssh, "cat"], stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                          bufsize=0) as session:
        def expect_echo():
            session.stdin.write(b"echo\n")
            expect_equal(session.stdout.readline(), b"echo\n", "the session's echo")

        expect_echo()
        # The addresses pass through a pipe, and differ where that session's sshd sends them on.
        subprocess.run([*ssh, "ldd /bin/true"], capture_output=True, timeout=PATIENCE)
        run.until(lambda: run.events("recovered"), "the recovery")
        expect_echo()
    expect_equal([event["how"] for event in run.events("recovered")], ["process"], "recoveries")


def soak_postgresql_loses_no_write(bed):
    tools = max(Path("/usr/lib/postgresql").glob("*/bin"), default=None)
    if not tools or not has_other_users():
        raise Skip("this needs PostgreSQL, and a second user")
    data, as_nobody = WORK / "data", [need("setpriv"), "--reuid=65534", "--regid=65534",
                                      "--clear-groups"]

    def query(text):
        done = subprocess.run([tools / "psql", "-XAtq", "-h127.0.0.1", "-Uowner", "postgres", "-c",
                               text], capture_output=True, text=True, timeout=PATIENCE)
        expect("Connection refused" not in done.stderr or not served, done.stderr)
        return None if done.returncode else done.stdout.split()

    call("install", "-d", "-o65534", data)
    call(*as_nobody, tools / "initdb", "-Uowner", "-Atrust", "--no-sync", "--no-locale", data)
    run = bed.start([*as_nobody, tools / "postgres", "-D", data, "-k", data], *RECOVER,
                    "--set", f"files.unchecked={data},/dev/shm")
    served = False
    served = run.until(lambda: query("SELECT 1"), "the server")
    query("CREATE TABLE written (number int)")
    with writing(lambda n: query(f"INSERT INTO written VALUES ({n}) RETURNING 1")) as acknowledged:
        for count in 1, 2:
            await_writes(run, acknowledged)
            query("SELECT pg_read_file('/proc/self/maps')")
            run.until(lambda: len(run.events("recovered")) == count, "the recovery")
        await_writes(run, acknowledged)
    kept = set(map(int, query("SELECT * FROM written")))
    expect(kept >= set(acknowledged), f"lost: {set(acknowledged) - kept}")
    run.process.terminate()
    run.finish(0, ["divergence"] * 2)
    bed.expect_nothing_left()
