"""Addresses that servers print on purpose, and standard error where it must stay checked."""

import re
import signal
import socket
import subprocess
from pathlib import Path

from testbed.checks import PATIENCE, expect, expect_equal, expect_in, need
from testbed.clients import expect_page, redis_cli
from testbed.run import DIVERGED
from testbed.sandbox import WORK
from testbed.servers import REDIS, nginx, publish, redis

LOGS = "--set", "files.logs=unchecked"
LOG = WORK / "server.log"


def printing(descriptor):
    return [need("perl"), "-e", f"open OUT, '>&={descriptor}'; print OUT \\1"]


def run_here(bed, program, *options, **streams):
    command = [bed.build / "bin/dmvx-run", "--log", WORK / "log", *options, "--", *program]
    return subprocess.run(command, timeout=PATIENCE, **streams).returncode


def test_standard_streams(bed):
    errors, output = (("--set", f"files.unchecked=/dev/std{name}") for name in ("err", "out"))
    for options, exempt in (errors, 2), (LOGS, 2), (output, 1):
        for descriptor in 1, 2:
            status = run_here(bed, printing(descriptor), *options,
                              stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
            expect_equal(status, 0 if descriptor == exempt else DIVERGED,
                         f"the status for descriptor {descriptor} under {options[1]}")


def test_error_stream_is_client(bed):
    def status(connection, **more):
        return run_here(bed, printing(2), *LOGS, stderr=connection, **more)

    for family, name in (socket.AF_INET, ("127.0.0.1", 0)), (socket.AF_UNIX, f"{WORK}/socket"):
        with socket.create_server(name, family=family) as server, socket.socket(family) as client:
            client.connect(server.getsockname())
            expect_equal(status(server.accept()[0]), DIVERGED, f"the status for {family.name}")
    ours, theirs = socket.socketpair()
    with ours, theirs:
        expect_equal(status(theirs, stdin=theirs), DIVERGED, "the status for inetd's pair")
        expect_equal(status(theirs), 0, "the status for a journal's socket")
    expect_in("/dev/stderr stays checked", (WORK / "log").read_text(), "the log")


def test_nginx_debug(bed):
    data = publish(bed, "page.html", 1000)
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as syslog:
        syslog.bind(f"{WORK}/syslog")
        syslog.settimeout(PATIENCE)
        Path(f"{WORK}/syslog").chmod(0o666)
        run = nginx(bed, extra=f"access_log off; error_log {LOG} debug;"
                               f"error_log syslog:server=unix:{WORK}/syslog debug;"
                    ).start(bed, *LOGS, "--set", f"files.unchecked={WORK}/syslog")
        expect_page(bed, "page.html", data)
        while not re.search(rb": 0000[0-9A-F]{12}", syslog.recv(4096)):
            pass
        run.stop()
    expect(re.search("malloc: 0000[0-9A-F]{12}", LOG.read_text()), "no address in the log")


def start_redis(bed):
    return redis(bed, "--enable-debug-command", "yes", "--logfile", str(LOG)).start(bed, *LOGS)


def test_redis_watchdog(bed):
    run = start_redis(bed)
    redis_cli(bed, "CONFIG", "SET", "watchdog-period", "200")
    redis_cli(bed, "DEBUG", "SLEEP", "0.5")
    expect(re.search(r"WATCHDOG TIMER EXPIRED.*\[0x", LOG.read_text(), re.DOTALL), "no backtrace")
    run.stop()


def test_redis_crash(bed):
    run = start_redis(bed)
    with socket.create_connection((bed.leader.address, REDIS)) as client:
        client.sendall(b"DEBUG SEGFAULT\r\n")
        run.finish(-signal.SIGSEGV)
    expect_in("REDIS BUG REPORT END", LOG.read_text(), "the log")


def test_haproxy_sessions(bed):
    stats, configuration = WORK / "stats.sock", WORK / "haproxy.cfg"
    configuration.write_text(f"global\n nbthread 1\n stats socket {stats} level admin\n")
    run = bed.start([need("haproxy"), "-db", "-f", configuration],
                    "--set", f"files.unchecked={stats}")
    run.until(stats.exists, "the socket")
    for _ in range(3):
        with socket.socket(socket.AF_UNIX) as client:
            run.until(lambda: not client.connect_ex(str(stats)), "a connection")
            client.sendall(b"show sess\n")
            expect(client.makefile().read().startswith("0x"), "no address")
    run.signal(signal.SIGUSR1)
    run.finish()
