"""The shipped recipe and manifests. One guest serves every step, since it is slow to set up."""

import re
import signal
from pathlib import Path

from cluster import SLOW, Manifest, boot, fetch
from testbed.checks import expect, expect_equal, expect_in, until
from testbed.run import DIVERGED, FOLLOWER_LOST

PLANTED = "/opt/motto-server"
MOTTO_SIZE = 32
LOG = "/var/log/dmvx/dmvx.jsonl"


def expect_pages(leader):
    page = leader.run("cat", "/usr/share/nginx/html/index.html").stdout
    for _ in range(100):
        expect_equal(fetch(leader.address, leader.manifest.served_port, "/"), (200, page), "a page")


def expect_metric(pod, name, value):
    text = fetch(pod.address, pod.manifest.ports["metrics"], "/metrics")[1]
    expect(re.search(rf"^{name}({{.*}})? {value}$", text, re.MULTILINE),
           f"{name} is not {value}:\n{text}")


def expect_unprivileged(cluster, pod):
    status = cluster.node.read(Path(f"/proc/{pod.inspect()['State']['Pid']}/status"))
    for line in "Uid:\t10001", "CapBnd:\t0000000000000000", "NoNewPrivs:\t1", "Seccomp:\t2":
        expect_in(line, status, f"the status of {pod.name}")


def start_follower(cluster, planted):
    manifest = Manifest("followers.yaml")
    manifest.add_no_capability()
    manifest.add_file(planted, PLANTED)
    manifest.container["command"].append(f"--allow={PLANTED}")
    follower = cluster.play(manifest)
    follower.await_ready()
    follower.expect_probes(passing=True)
    expect_unprivileged(cluster, follower)
    return follower


def start_leader_while_follower_hangs(cluster, follower):
    daemon = follower.inspect()["State"]["Pid"]
    cluster.node.kill(daemon, signal.SIGSTOP)
    follower.expect_probes(passing=False)
    manifest = Manifest("leader.yaml")
    manifest.add_no_capability()
    leader = cluster.play(manifest)
    expect(not leader.passes("startupProbe"), "the leader has started without a follower")
    expect_equal(fetch(leader.address, manifest.served_port, "/"), (0, ""), "an unchecked answer")
    cluster.node.kill(daemon, signal.SIGCONT)
    leader.await_ready()
    return leader


def serve(cluster, leader, follower):
    until(lambda: fetch(leader.address, leader.manifest.served_port, "/")[0], "nginx to listen")
    expect_pages(leader)
    leader.expect_probes(passing=True)
    expect_unprivileged(cluster, leader)
    expect_metric(leader, "dmvx_protected", 1)
    expect_metric(follower, "dmvx_daemon_runs", 1)
    expect_in('"GET / HTTP/1.1" 200', leader.output(), "the container's log")


def lose_follower(cluster, leader, follower):
    """The leader ends, is restarted, and gets a new follower."""
    cluster.podman("restart", follower.name)
    expect_equal(until(leader.exit_statuses, "the leader to end", SLOW), [FOLLOWER_LOST], "exits")
    leader.await_ready()
    serve(cluster, leader, follower)


def detach_and_stop(cluster, leader):
    expect_equal(leader.run("dmvx", "detach", "web").returncode, 0, "the status of dmvx detach")
    leader.expect_probes(passing=False)
    expect_metric(leader, "dmvx_protected", 0)
    cluster.podman("stop", "--time=60", leader.name)
    expect_equal(leader.inspect()["State"]["ExitCode"], 0, "the status after SIGTERM")


def diverge(cluster, planted):
    """This leader has the capability that the manifest adds."""
    manifest = Manifest("leader.yaml")
    manifest.rename("planted")
    manifest.add_file(planted, PLANTED)
    manifest.container["args"] = [PLANTED]
    leader = cluster.play(manifest)
    url = until(lambda: re.search(r"http://127\.0\.0\.1:\d+", leader.output()), "its address")[0]
    expect_in("Two heads", leader.run("curl", "-s", f"{url}/{MOTTO_SIZE}").stdout, "the motto")
    leader.run("curl", "-s", "-o", "/dev/null", f"{url}/{MOTTO_SIZE + 8}")
    expect_equal(until(leader.exit_statuses, "the leader to end", SLOW), [DIVERGED], "exits")
    leader.await_ready()
    expect_in("motto-server", leader.run("dmvx", "log", "show", LOG).stdout, "the report")


def run_steps(cluster, planted):
    follower = start_follower(cluster, planted)
    leader = start_leader_while_follower_hangs(cluster, follower)
    serve(cluster, leader, follower)
    lose_follower(cluster, leader, follower)
    detach_and_stop(cluster, leader)
    diverge(cluster, planted)


def soak_kube_play(lab):
    cluster = boot(lab)
    try:
        run_steps(cluster, lab.build / "tests/demo/motto-server")
    except Exception:
        for name in cluster.podman("ps", "--all", "--format={{.Names}}").split():
            print(f"--- {name}\n{cluster.attempt('logs', '--tail=20', name).stdout}")
        raise
