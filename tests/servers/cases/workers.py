"""Servers whose workers share memory, under load, with reloads and killed workers.

DMVX_SOAK_SECONDS says how long each lasts, and DMVX_RACE_RUNS how many seeds are raced.
"""

import collections
import contextlib
import http.client
import itertools
import json
import os
import random
import signal
import socket
import ssl
import struct
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from testbed.checks import PATIENCE, call, expect, expect_equal, need
from testbed.processes import kill, living
from testbed.sandbox import WORK
from testbed.servers import CERTIFICATE, PAGES, TLS_KEY, make_certificate, publish

from .common import make_folders, prepare, replace

CLIENTS = 4
PAUSE_SECONDS = 0.04
SECONDS_BETWEEN_BLOWS = 4
KILLS_PER_RELOAD = 3


def sharing(bed, run):
    """What dmvx status says of it."""
    output = bed.leader.text("sh", "-c", '"$@" || :', "sh", bed.build / "bin/dmvx", "status",
                             "--json")
    return next(found["stats"]["sharing"] for found in json.loads(output)["runs"]
                if found["pid"] == run.pid)


def keep_asking(ask, outcomes, ending):
    for number in itertools.count():
        if ending:
            return
        try:
            outcomes[ask(number)] += 1
        except (OSError, http.client.HTTPException):
            outcomes["dropped"] += 1
        time.sleep(PAUSE_SECONDS)


def workers_of(run):
    workers = [process.pid for process in living() if process.parent == run.pid
               and not process.name.startswith("dmvx")]
    return random.sample(workers, len(workers))


def kill_any_worker(run):
    with contextlib.suppress(ProcessLookupError, IndexError):
        kill(workers_of(run)[0])


def kill_waiting_worker(run):
    """Even natively, php-fpm hangs for good if a worker dies with the scoreboard's spin lock."""
    def kill_if_waiting(pid):
        with contextlib.suppress(OSError):
            if "inet_csk_accept" in Path(f"/proc/{pid}/wchan").read_text():
                kill(pid)
                return True
        return False

    run.until(lambda: any(map(kill_if_waiting, workers_of(run))), "a worker to wait for a client")


def soak(bed, run, ask, reload, why_turns=None, kills=kill_any_worker):
    """Kills a worker every few seconds, and reloads in place of every fourth. Returns the replies'
    counts. With why_turns, the server may fall back to turns for that reason."""
    deadline = time.monotonic() + float(os.environ.get("DMVX_SOAK_SECONDS", 600))
    outcomes, ending, reloads = collections.Counter(), [], 0
    with ThreadPoolExecutor(CLIENTS) as pool:
        clients = [pool.submit(keep_asking, ask, outcomes, ending) for _ in range(CLIENTS)]
        try:
            while time.monotonic() < deadline:
                for _ in range(KILLS_PER_RELOAD):
                    time.sleep(SECONDS_BETWEEN_BLOWS)
                    if kills:
                        kills(run)
                time.sleep(SECONDS_BETWEEN_BLOWS)
                expect_equal(run.process.poll(), None, "the server's status")
                reload()
                reloads += 1
                served = outcomes[200]
                run.until(lambda: outcomes[200] > served + 10 * CLIENTS, "more replies")
        finally:
            ending.append(True)
        for client in clients:
            client.result()
    shared = sharing(bed, run)
    crashes = len(run.events("crash"))
    print(f"{reloads} reloads, {reloads * KILLS_PER_RELOAD * bool(kills)} kills, "
          f"{crashes} crashes, {dict(outcomes)}, {shared}")
    # As natively, a worker that is killed while it changes a shared tree may leave that broken.
    expect(kills or not crashes, "workers crashed")
    if os.uname().machine == "x86_64":
        expect(shared["why_turns"] is None or why_turns and why_turns in shared["why_turns"],
               f"the workers take turns: {shared}")
    expect(outcomes["dropped"] < outcomes[200] / 4, f"too many requests were dropped: {outcomes}")
    run.stop()
    bed.expect_nothing_left()
    return outcomes


def start(bed, command, port, *options):
    # In a session of its own, as under systemd: Apache signals its whole process group.
    run = bed.start(command, *options, prefix=["setsid"])
    run.until(lambda: bed.leader.listens(port), "the server to listen")
    return run


def get(connection, path, page=None):
    connection.sendall(f"GET {path} HTTP/1.1\r\nHost: leader\r\nConnection: close\r\n\r\n".encode())
    reply = http.client.HTTPResponse(connection)
    reply.begin()
    body = reply.read()
    expect(reply.status != 200 or page in (None, body), f"{path} has the wrong bytes")
    return reply.status


def connect(port):
    return socket.create_connection(("127.0.0.1", port), PATIENCE / 6)


def serve_nginx(bed, kills):
    page = publish(bed, "page.html", 8 << 10)
    make_certificate(bed)
    configuration = WORK / "nginx.conf"
    text = f"""
        daemon off; user www-data; worker_processes 4; pid /run/nginx.pid;
        events {{ }}
        http {{
            access_log /var/log/access.log;
            limit_req_zone $request_uri zone=requests@:1m rate=5r/s;
            limit_conn_zone $binary_remote_addr zone=connections@:1m;
            proxy_cache_path {WORK}/cache@ keys_zone=cache@:1m inactive=10s max_size=1m;
            proxy_temp_path {WORK}/proxy;
            server {{ listen 127.0.0.1:8081; root {PAGES}; }}
            server {{
                listen 127.0.0.1:8080; listen 127.0.0.1:8443 ssl;
                ssl_certificate {CERTIFICATE}; ssl_certificate_key {TLS_KEY};
                ssl_protocols TLSv1.2; ssl_session_cache shared:sessions@:1m;
                ssl_session_tickets off;
                limit_conn connections@ 3;
                limit_req zone=requests@ burst=2 nodelay;
                location /status {{ stub_status; }}
                location / {{
                    proxy_pass http://127.0.0.1:8081; proxy_cache cache@; proxy_cache_valid 3s;
                    proxy_cache_lock on; add_header Cache $upstream_cache_status;
                }}
            }}
        }}
    """
    numbers = itertools.count()

    def configure():
        """New names give new zones, without the counts and locks that killed workers have left."""
        configuration.write_text(text.replace("@", str(next(numbers) // (1 if kills else 2))))

    def reload():
        configure()
        run.signal(signal.SIGHUP)

    configure()
    prepare("nginx", "/var/lib")
    run = start(bed, [need("nginx"), "-e", "/var/log/error.log", "-c", configuration], 8443,
                "--policy", "nginx")
    context = ssl.create_default_context(cafile=CERTIFICATE)
    context.check_hostname = False
    sessions, resumed = collections.deque([None], 20), []

    def ask(number):
        path = f"/page.html?{random.randrange(200) if number % 2 else 0}"
        if number % 3:
            with connect(8080) as connection:
                return get(connection, path, page) if number % 5 else get(connection, "/status")
        session = random.choice(list(sessions)) if number % 4 else None
        with connect(8443) as plain, context.wrap_socket(plain, session=session) as connection:
            sessions.append(connection.session)
            resumed.append(connection.session_reused)
            return get(connection, path, page)

    outcomes = soak(bed, run, ask, reload, kills=kills)
    expect(any(resumed), "no TLS session was resumed")
    expect(outcomes[503], "no request met a limit")


def soak_nginx(bed):
    serve_nginx(bed, kills=kill_any_worker)


def soak_nginx_without_kills(bed):
    serve_nginx(bed, kills=None)


def soak_apache2(bed):
    prepare("apache2", "/var/lib")
    call("a2dismod", "mpm_event")
    call("a2enmod", "mpm_prefork", "status")
    make_folders("root", "/run/apache2", "/run/lock/apache2", "/var/log/apache2")
    page = publish(bed, "page.html", 8 << 10)
    run = start(bed, ["sh", "-c", ". /etc/apache2/envvars; exec apache2 -DFOREGROUND"], 80,
                "--policy", "apache2")

    def ask(number):
        with connect(80) as connection:
            if number % 5:
                return get(connection, f"/page.html?{'x' * (number % 90)}", page)
            return get(connection, "/server-status" + "?auto" * (number % 2))

    soak(bed, run, ask, lambda: run.signal(signal.SIGUSR1))


def ask_fastcgi(port, **parameters):
    def record(kind, body=b""):
        return struct.pack(">BBHHxx", 1, kind, 1, len(body)) + body

    pairs = b"".join(bytes([len(name), len(value)]) + f"{name}{value}".encode()
                     for name, value in parameters.items())
    with connect(port) as connection:
        connection.sendall(record(1, b"\0\1" + bytes(6)) + record(4, pairs) + record(4) + record(5))
        return connection.makefile("rb").read()


def serve_php(bed, *settings, why_turns=None):
    version = max((path.parent.name for path in Path("/etc/php").glob("*/fpm")), default="")
    server = prepare(f"php-fpm{version}", "/var/lib")
    make_folders("www-data", "/run/php")
    replace(f"/etc/php/{version}/fpm/pool.d/www.conf", "\n".join([
        "[www]", "user = www-data", "group = www-data", "listen = 127.0.0.1:9000", "pm = dynamic",
        "pm.max_children = 6", "pm.start_servers = 3", "pm.min_spare_servers = 2",
        "pm.max_spare_servers = 4", "pm.status_path = /status", ""]))
    script = bed.install(PAGES / "page.php", b'<?php echo "twice ", 2 * $_GET["n"], " end";')
    run = start(bed, [server, "--nodaemonize", *settings], 9000, "--policy", "php-fpm")

    def ask(number):
        name, query, wanted = ((str(script), f"n={number}", f"twice {2 * number} end")
                               if number % 5 else ("/status", "full", "accepted conn"))
        reply = ask_fastcgi(9000, SCRIPT_FILENAME=name, SCRIPT_NAME=name, REQUEST_METHOD="GET",
                            REQUEST_URI=f"{name}?{query}", QUERY_STRING=query)
        return 200 if wanted.encode() in reply else "dropped"

    soak(bed, run, ask, lambda: run.signal(signal.SIGUSR2), why_turns, kill_waiting_worker)


def soak_php_fpm(bed):
    serve_php(bed, "-d", "opcache.enable=0")


def soak_php_fpm_with_opcache(bed):
    """PHP then runs its scripts straight from shared memory."""
    serve_php(bed, why_turns="memory")


def soak_races(bed):
    """Every fifth run falls back to turns halfway."""
    def race(seed):
        case = "seeded_races" if seed % 5 else "seeded_races_fall_back"
        run = bed.start([bed.build / "tests/programs/mapped", case],
                        prefix=["env", "-C", WORK, f"RACE_SEED={seed}"])
        run.finish(timeout=5 * PATIENCE)
        run.end_input()
        if seed % 5 and os.uname().machine == "x86_64":
            expect_equal(json.loads(run.read("stats"))["sharing"]["why_turns"], None,
                         f"why they took turns with seed {seed}")

    with ThreadPoolExecutor(CLIENTS) as pool:
        print(len(list(pool.map(race, range(int(os.environ.get("DMVX_RACE_RUNS", 1000)))))), "runs")
