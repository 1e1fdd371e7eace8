"""Dynamic sites and proxies. Only the server that a workload is named after is protected."""

import signal
import subprocess
from dataclasses import replace
from pathlib import Path

from testbed import servers
from testbed.checks import call, expect_in, need, until
from testbed.clients import Load, expect_page, wrk
from testbed.run import Run
from testbed.sandbox import WORK
from testbed.servers import HTTP, PAGES, Server

from .results import Sample
from .trial import Trial

PAGE, SIZE = "page.html", 4096
BACK_END_PORT = 9000
BACK_END = f"127.0.0.1:{BACK_END_PORT}"
PHP_SCRIPT = b"<?php for ($i = 0; $i < 1000; $i++) $a[] = $i * $i; echo count($a);"
CGI_SCRIPT = b"#!/bin/sh\nprintf 'Content-Type: text/plain\\r\\n\\r\\nhello'\n"
AS_POSTGRES = ["setpriv", "--reuid=postgres", "--regid=postgres", "--init-groups"]
DATABASE_PORT = 5440


def load_with_wrk(trial: Trial, run: Run, name: str, data: bytes,
                  stop_signal: int = signal.SIGTERM) -> Sample:
    expect_page(trial.bed, name, data)
    warm_up = wrk(trial.bed, name, 1)
    with trial.counting_cpu():
        load = wrk(trial.bed, name, trial.seconds)
    expect_page(trial.bed, name, data)
    run.stop(stop_signal)
    return trial.sample(run, load, warm_up)


def back_end(trial: Trial) -> Server:
    stock = servers.lighttpd(trial.bed, f'server.bind := "127.0.0.1"\n'
                                        f'server.port := {BACK_END_PORT}')
    return replace(stock, port=BACK_END_PORT)


def nginx_proxy(trial: Trial) -> Sample:
    """nginx makes a new connection to its back end for each request, unless told otherwise."""
    data = servers.publish(trial.bed, PAGE, SIZE)
    proxy = servers.nginx(trial.bed,
                          extra=f"access_log off; location / {{ proxy_pass http://{BACK_END}; }}")
    with trial.beside(back_end(trial)):
        return load_with_wrk(trial, trial.serve(proxy), PAGE, data)


def haproxy(trial: Trial) -> Sample:
    data = servers.publish(trial.bed, PAGE, SIZE)
    configuration = WORK / "haproxy.cfg"
    configuration.write_text(f"""
        global
            maxconn 1000
        defaults
            mode http
            timeout connect 30s
            timeout client 30s
            timeout server 30s
        listen site
            bind {trial.bed.leader.address}:{HTTP}
            server only {BACK_END}
    \n""")
    proxy = Server("haproxy", [need("haproxy"), "-db", "-f", configuration], HTTP)
    with trial.beside(back_end(trial)):
        return load_with_wrk(trial, trial.serve(proxy), PAGE, data, signal.SIGUSR1)


def php_fpm(trial: Trial) -> Sample:
    version = max((path.parent.name for path in Path("/etc/php").glob("*/fpm")), default="")
    configuration = WORK / "php-fpm.conf"
    configuration.write_text(f"error_log = {WORK}/php-fpm.log\n[www]\nuser = www-data\n"
                             f"listen = {BACK_END}\npm = static\npm.max_children = 2\n")
    # Or opcache would compile so new a script afresh for each request.
    fpm = Server("php-fpm", [need(f"php-fpm{version}"), "-F", "-y", configuration, "-d",
                             "opcache.file_update_protection=0"], BACK_END_PORT)
    front = servers.nginx(trial.bed, extra=f"""access_log off; location / {{
        include /etc/nginx/fastcgi.conf; fastcgi_pass {BACK_END}; }}""")
    trial.bed.install(PAGES / "array.php", PHP_SCRIPT)
    with trial.beside(front):
        return load_with_wrk(trial, trial.serve(fpm), "array.php", b"1000")


def cgi(trial: Trial) -> Sample:
    trial.bed.install(PAGES / "hello.cgi", CGI_SCRIPT, 0o755)
    server = servers.lighttpd(trial.bed, 'server.modules = ("mod_cgi")\n'
                                         'cgi.assign = (".cgi" => "/bin/sh")')
    return load_with_wrk(trial, trial.serve(server), "hello.cgi", b"hello")


def nginx_site(trial: Trial) -> Sample:
    data = servers.publish(trial.bed, PAGE, SIZE)
    server = servers.nginx(trial.bed, 2, f"access_log {WORK}/access.log;")
    sample = load_with_wrk(trial, trial.serve(server), PAGE, data)
    (WORK / "access.log").unlink()
    return sample


def apache2(trial: Trial) -> Sample:
    """The event module, with Apache's own defaults."""
    data = servers.publish(trial.bed, PAGE, SIZE)
    modules = "".join(f"LoadModule {name}_module /usr/lib/apache2/modules/mod_{name}.so\n"
                      for name in ("mpm_event", "authz_core"))
    configuration = WORK / "apache2.conf"
    configuration.write_text(f"""{modules}
        ServerName leader
        ServerRoot {WORK}
        PidFile apache2.pid
        ErrorLog apache2.log
        User www-data
        Group www-data
        Listen {trial.bed.leader.address}:{HTTP}
        DocumentRoot {PAGES}
        MaxKeepAliveRequests 0
    """)
    # NO_DETACH starts a session, which keeps the signal to its whole group away from us.
    server = Server("apache2", [need("apache2"), "-DNO_DETACH", "-f", configuration], HTTP)
    return load_with_wrk(trial, trial.serve(server), PAGE, data)


def postgresql_program(name: str) -> Path:
    need("pg_createcluster")
    return max(Path("/usr/lib/postgresql").glob(f"*/bin/{name}"))


def pgbench(trial: Trial, *options: str) -> str:
    return trial.bed.client.text(postgresql_program("pgbench"), "-h", trial.bed.leader.address,
                                 "-p", str(DATABASE_PORT), "-U", "postgres", *options,
                                 "postgres", timeout=120)


def select(trial: Trial, each: int) -> Load:
    """By count, since a duration would include connecting. pgbench reports no percentiles."""
    report = pgbench(trial, "-S", "-n", "-c10", f"-t{each}")
    expect_in("failed transactions: 0 ", report, "pgbench's report")
    count = int(report.split("actually processed: ")[1].split("/")[0])
    return Load(count, count / float(report.split("tps = ")[1].split()[0]), 0, 0)


def postgresql(trial: Trial) -> Sample:
    data = WORK / "postgresql"
    server = Server("postgresql", [*AS_POSTGRES, postgresql_program("postgres"), "-D", data, "-k",
                                   "", "-h", trial.bed.leader.address, "-p", str(DATABASE_PORT)],
                    DATABASE_PORT)

    def is_ready() -> bool:
        return not subprocess.call(trial.bed.client.command(
            postgresql_program("pg_isready"), "-qh", trial.bed.leader.address, "-p",
            str(DATABASE_PORT), "-U", "postgres", "-d", "postgres"))

    if not data.exists():
        call("install", "-d", "-o", "postgres", data)
        call(*AS_POSTGRES, postgresql_program("initdb"), "-N", "-A", "trust", data, timeout=120)
        (data / "pg_hba.conf").write_text("host all all samenet trust\n")
        with trial.beside(server):
            until(is_ready, "PostgreSQL")
            pgbench(trial, "--initialize")
    run = trial.serve(server)
    run.until(is_ready, "PostgreSQL")
    warm_up = select(trial, 300)
    with trial.counting_cpu():
        load = select(trial, round(trial.seconds * warm_up.requests / warm_up.seconds / 10))
    run.stop()
    sample = trial.sample(run, load, warm_up)
    return {key: value for key, value in sample.items() if key not in ("p50_us", "p99_us")}
