"""--metrics, on dmvx-run and dmvxd."""

import contextlib
import http.client
import os
import re
import signal
import socket
import sys
from pathlib import Path

from testbed.checks import PATIENCE, expect, expect_equal, expect_in, need, until
from testbed.follower import KEY
from testbed.run import CANNOT_START, Run
from testbed.sandbox import SOURCE, WORK

from .common import as_user, dmvx, output, share_build
from .status import ODD_NAME, expect_echo, monitor_of, start

PORT = 9447
SERVE = "--metrics", f"127.0.0.1:{PORT}"
LISTEN = "127.0.0.1:7447"


def request(port=PORT, path="/metrics", method="GET"):
    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", port, PATIENCE)) as client:
        client.request(method, path)
        response = client.getresponse()
        return response.status, response.read().decode()


def scrape(port=PORT):
    """Empty while nothing is served."""
    try:
        status, text = request(port)
    except ConnectionError:
        return ""
    return text if status == 200 else ""


def shows(name, value, port=PORT):
    """Waits for a metric to have one sample, with this value, and returns all the text."""
    def probe():
        text = scrape(port)
        return re.findall(rf"^{name}(?:\{{.*\}})? (.*)$", text, re.MULTILINE) == [value] and text

    return until(probe, f"{name} to be {value}")


def servers(bed):
    return [process for process in bed.leader.processes() if process.name == "dmvx-metrics"]


def web_server(bed):
    return max(servers(bed), key=lambda process: process.pid)


def proc_status(process):
    lines = Path(f"/proc/{process.pid}/status").read_text().splitlines()
    return {key: value.strip() for key, _, value in (line.partition(":") for line in lines)}


def start_daemon(bed, *options):
    if not KEY.exists():
        dmvx(bed, "keygen", KEY)
    return bed.start([bed.build / "bin/dmvxd", "--listen", LISTEN, "--key", KEY, "--allow", "/usr",
                      *options], protected=False)


def check_text(text):
    output(need("promtool"), "check", "metrics", text=text)
    page = (SOURCE / "docs/metrics.md").read_text()
    for name in re.findall(r"^# TYPE (\S+)", text, re.MULTILINE):
        expect_in(f"`{name}`", page, "docs/metrics.md")


def test_run(bed):
    run = start(bed, ODD_NAME, *SERVE)
    text = shows("dmvx_protected", "1")
    check_text(text)
    expect_in(r'{name="a\"b\\', text, "the metrics")
    expect(re.search(r"^dmvx_lockstep_calls_total{.*} [1-9]", text, re.MULTILINE), "no calls")
    dmvx(bed, "detach", ODD_NAME)
    shows("dmvx_protected", "0")
    run.end_input()
    run.finish()
    bed.expect_nothing_left()


def test_daemon(bed):
    daemon = start_daemon(bed, *SERVE, "--max-runs", "1")
    check_text(shows("dmvx_daemon_runs", "0"))
    link = "--follower", LISTEN, "--key", KEY
    run = start(bed, "web", *link)
    shows("dmvx_daemon_runs", "1")
    bed.start(["true"], *link).finish(CANNOT_START)
    shows("dmvx_daemon_refusals_total", "1")
    shows("dmvx_daemon_started_runs_total", "1")
    daemon.signal(signal.SIGTERM)
    daemon.finish()
    # The follower outlives dmvxd, and must not keep the server or its port.
    start_daemon(bed, *SERVE)
    shows("dmvx_daemon_started_runs_total", "0")
    expect_equal(len(servers(bed)), 1, "servers")
    expect_echo(run, "still here\n")


def test_alert_rules(bed):
    rules = (SOURCE / "cli/metrics/alerts.yml").read_text()
    output(need("promtool"), "test", "rules", SOURCE / "tests/operating/alerts-test.yml")
    start(bed, "web", *SERVE)
    start_daemon(bed, "--metrics", f"127.0.0.1:{PORT + 1}")
    text = shows("dmvx_runs", "1") + shows("dmvx_daemon_runs", "0", PORT + 1)
    for name in re.findall(r"\bdmvx_\w+", rules):
        expect_in(f"# TYPE {name} ", text, "the metrics")


def test_bad_address(bed):
    with socket.create_server(("127.0.0.1", PORT)):
        for address, cause in ((SERVE[1], "Address already in use"), ("9447", "HOST:PORT"),
                               (":9447", "HOST:PORT"), ("127.0.0.1", "HOST:PORT"),
                               ("127.0.0.1:0", "HOST:PORT"), ("127.0.0.1:65536", "HOST:PORT"),
                               ("192.0.2.99:9447", "Cannot assign")):
            for run in (bed.start(["echo", "ran"], "--metrics", address),
                        start_daemon(bed, "--metrics", address)):
                run.finish(CANNOT_START)
                expect_equal(run.stdout(), "", "the output")
                for part in "--metrics: ", address, cause:
                    expect_in(part, run.stderr(), "the complaint")
    bed.expect_nothing_left()


def test_missing_program(bed):
    share_build(bed)
    (bed.build / "lib/dmvx/dmvx-metrics").unlink()
    said = output(bed.build / "bin/dmvx-run", *SERVE, "true", status=CANNOT_START)
    expect_in("dmvx-metrics cannot be run: No such file", said, "the complaint")


def test_program_cannot_tell(bed):
    script = ("import os, signal\n"
              "print(os.listdir('/proc/self/fd'), signal.sigpending(),\n"
              "      'lifeline' in open('/proc/self/maps').read())\n"
              "try: os.waitpid(-1, os.WNOHANG | 0x40000000)\n"
              "except ChildProcessError: print('no children')\n")
    # One after the other, which also shows that a quick restart gets the port.
    for _ in range(3):
        run = bed.start([sys.executable, "-IS", "-c", script], *SERVE,
                        prefix=["env", "--block-signal=CHLD"])
        run.finish()
        expect_equal(run.stdout(), "['0', '1', '2', '3'] set() False\nno children\n", "the output")


def test_holds_nothing(bed):
    held = ["env", "SECRET=1", "sh", "-c", 'exec "$@" 7</etc/passwd', "sh"]
    expect_echo(bed.start(["cat"], *SERVE, prefix=held), "ready\n")
    shows("dmvx_runs", "1")
    expect_equal(len(servers(bed)), 2, "the relay and the web server")
    for process in servers(bed):
        folder, status = Path(f"/proc/{process.pid}"), proc_status(process)
        for link in (folder / "fd").iterdir():
            with contextlib.suppress(FileNotFoundError):
                expect(re.match("/dev/null|socket:|anon_inode:|/memfd:dmvx", os.readlink(link)),
                       f"it holds {os.readlink(link)}")
        expect_equal(((folder / "environ").read_text(), os.readlink(folder / "cwd"),
                      int(status["CapPrm"], 16), status["NoNewPrivs"]), ("", "/", 0, "1"),
                     "its environment, folder, capabilities and no_new_privs")
    expect_equal(sorted(int(proc_status(process)["Seccomp_filters"]) for process in servers(bed)),
                 [own := int(proc_status(bed.leader)["Seccomp_filters"]), own + 1], "the filters")
    expect("microhttpd" not in output("ldd", bed.build / "bin/dmvx-run", bed.build / "bin/dmvxd"),
           "a monitor links the web server")


def test_other_user(bed):
    """The relay may detach the run, so its own user must not be able to trace it."""
    share_build(bed)
    run = Run(bed.build, WORK, [bed.build / "bin/dmvx-run", "--log", WORK / "log", *SERVE, "cat"],
              None, as_user(4001))
    expect_echo(run, "ready\n")
    shows("dmvx_protected", "1")
    for process in servers(bed):
        output(*as_user(4001), "cat", f"/proc/{process.pid}/environ", status=1)


def test_daemon_changes_user(bed):
    as_user(65534)
    share_build(bed)
    start_daemon(bed, "--user", "nobody", "--metrics", "127.0.0.1:80")
    shows("dmvx_daemon_runs", "0", 80)
    expect_equal(set(proc_status(web_server(bed))["Uid"].split()), {"65534"}, "its users")


def test_only_its_own_run(bed):
    runs = {PORT + i: start(bed, "web", "--metrics", f"127.0.0.1:{PORT + i}") for i in range(3)}
    for port, run in runs.items():
        expect_in(run.events("start")[0]["run"], shows("dmvx_runs", "1", port), "the metrics")


def test_daemonising_program(bed):
    run = bed.start(["sh", "-c", "(while [ ! -e stop ]; do sleep 0.1; done) &"], *SERVE)
    run.finish()
    shows("dmvx_protected", "1")
    (WORK / "stop").touch()
    bed.expect_nothing_left()


def test_first_process(bed):
    run = bed.start(["cat"], *SERVE, prefix=["unshare", "--pid", "--fork", "--mount-proc"])
    shows("dmvx_protected", "1")
    run.end_input()
    run.finish()


def test_monitor_away(bed):
    dmvx(bed, "keygen", KEY)
    run = bed.start(["cat"], *SERVE, "--follower", LISTEN, "--key", KEY, "--wait-follower", "1m",
                    "--set", "failure.timeout=10m")
    check_text(shows("dmvx_runs", "0"))
    start_daemon(bed)
    shows("dmvx_protected", "1")
    os.kill(monitor_of(run), signal.SIGSTOP)
    until(lambda: request()[0] == 503, "a scrape to fail")
    os.kill(monitor_of(run), signal.SIGCONT)
    shows("dmvx_protected", "1")
    os.kill(monitor_of(run), signal.SIGKILL)
    until(lambda: not bed.leader.listens(PORT), "the run's server to end")


def test_server_dies(bed):
    daemon = start_daemon(bed, *SERVE)
    shows("dmvx_daemon_runs", "0")
    os.kill(web_server(bed).pid, signal.SIGKILL)
    daemon.until(lambda: "dmvx-metrics has ended" in daemon.stderr(), "the complaint")
    run = start(bed, "web", *SERVE, "--follower", LISTEN, "--key", KEY)
    os.kill(web_server(bed).pid, signal.SIGKILL)
    until(lambda: not servers(bed), "the relay to end")
    expect_echo(run, "still here\n")
    dmvx(bed, "status", "web")


def test_odd_requests(bed):
    start(bed, "web", *SERVE)
    expect_equal([request(path="/")[0], request(method="POST")[0], request(method="HEAD")],
                 [404, 405, (200, "")], "the answers")
    for data in b"\0\xff\r\n\r\n", b"GET /metrics HTTP/1.1\r\nX: " + b"x" * 30000 + b"\r\n\r\n":
        with socket.create_connection(("127.0.0.1", PORT), PATIENCE) as client:
            with contextlib.suppress(OSError):
                client.sendall(data)
                client.shutdown(socket.SHUT_WR)
                expect(b" 200 " not in client.recv(100), "a bad request was served")
    shows("dmvx_protected", "1")


def is_open(client):
    try:
        client.send(b"x")
        return bool(client.recv(1, socket.MSG_DONTWAIT))
    except OSError as error:
        return isinstance(error, BlockingIOError)


def test_limits(bed):
    start(bed, "web", *SERVE)
    descriptors = Path(f"/proc/{web_server(bed).pid}/fd")
    idle = len(os.listdir(descriptors))

    def connect(source, count):
        return [socket.create_connection(("127.0.0.1", PORT), None, (f"127.0.0.{source}", 0))
                for _ in range(count)]

    def held():
        return len(os.listdir(descriptors)) - idle

    clients = connect(2, 40)
    shows("dmvx_protected", "1")
    until(lambda: held() == 16, "one address to have 16 connections")
    clients += [client for source in range(3, 8) for client in connect(source, 16)]
    until(lambda: held() == 64, "64 connections")

    def all_cut_off():
        expect(held() <= 65, "too many connections")
        return not [client for client in clients if is_open(client)]

    until(all_cut_off, "clients that send a byte at a time to be cut off")
    shows("dmvx_protected", "1")
