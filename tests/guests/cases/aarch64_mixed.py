"""Debian's amd64 build of a program in one variant, and its arm64 build in the other."""

import errno
import hashlib
import importlib
import sys
from pathlib import Path

from testbed import roce, servers
from testbed.checks import Skip, call, expect, expect_equal, expect_in
from testbed.clients import expect_page, h2load
from testbed.run import DIVERGED, refusing
from testbed.sandbox import PROGRAMS, SOURCE, WORK
from testbed.suite import run_across

from .common import PATIENT, RERUNS

# Cases that do what the compatibility page says no program can do here.
INCOMPATIBLE = {
    "same_data": "needs equal addresses",
    "stat_family": "writes out a struct stat as it is",
    "dup_family": "calls dup2 with two equal descriptors",
    "map_after_main_exits": "needs Linux 6.9 on the follower's host",
}

# The leader's file names libraries that the follower must have too.
NSSWITCH, PLAIN_NAMES = Path("/etc/nsswitch.conf"), b"passwd: files\ngroup: files\n"

SCRIPT = b"""#!/bin/sh
printf 'Content-Type: text/plain\\r\\n\\r\\n%s ' "$QUERY_STRING"
sha256sum
"""


def follow_on_aarch64(lab, kernel="6.1"):
    (WORK / NSSWITCH.name).write_bytes(PLAIN_NAMES)
    call("mount", "--bind", WORK / NSSWITCH.name, NSSWITCH)
    lab.add_follower(*lab.boot("aarch64", kernel=kernel))


def lead_on_aarch64(lab, kernel="6.1"):
    lab.lead_on(*lab.boot("aarch64", kernel=kernel))
    lab.add_follower()


def serve_pages(lab):
    expect_page(lab, "small", servers.publish(lab, "small", 4096))
    expect_page(lab, "large", servers.publish(lab, "large", 20 << 20))


def post(lab, size):
    """A large body passes through a temporary file."""
    body = WORK / "body"
    body.write_bytes(servers.page(size))
    wanted = f"size={size} {hashlib.sha256(body.read_bytes()).hexdigest()}  -\n".encode()
    expect_page(lab, f"cgi/digest.cgi?size={size}", wanted, "--data-binary", f"@{body}",
                "--header", "Expect:")


def check_lighttpd(lab, *options):
    lab.install(PROGRAMS / "digest.cgi", SCRIPT, 0o755)
    servers.publish(lab, "small", 4096)
    server = servers.lighttpd(lab, f"""
        server.modules += ("mod_alias", "mod_cgi")
        server.upload-dirs = ("/tmp")
        alias.url = ("/cgi/" => "{PROGRAMS}/")
        cgi.assign = (".cgi" => "")
    """)
    run = server.start(lab, *PATIENT, *options)
    serve_pages(lab)
    post(lab, 100)
    post(lab, 1 << 20)
    h2load(lab, "small", 4096, 10000)
    run.stop()
    expect_in("different instruction sets", run.notices(), "the notices")
    # Starting and CGI are counted too, so the hot calls' own share is higher.
    kept = run.counter("calls.in_process")
    share = kept / (kept + run.counter("calls.traced") + run.counter("calls.lockstep"))
    print(f"{kept} calls stayed in process: {share:.2%} of all that were compared")
    expect(share >= 0.99, "too few calls stayed in process")
    lab.expect_nothing_left()
    return run


def test_lighttpd(lab):
    follow_on_aarch64(lab)
    check_lighttpd(lab)


def soak_lighttpd_swapped_with_other_page_size(lab):
    lead_on_aarch64(lab, "6.12")
    expect_in("different page sizes", check_lighttpd(lab).notices(), "the notices")


def soak_lighttpd_over_rdma(lab):
    leader, follower = lab.boot("x86_64", "aarch64")
    leader.write(NSSWITCH, PLAIN_NAMES)
    roce.enable(leader, follower)
    lab.lead_on(leader)
    lab.add_follower(follower)
    run = check_lighttpd(lab, "--transport", "rdma")
    expect_equal(run.events("start")[0]["transport"], "rdma", "the transport")
    expect(roce.counter(follower, "rdma_recvs") > 100, "the device received next to nothing")


def records_of(host, build):
    lines = host.text(build / "tests/guests/random-records").splitlines()
    return dict(line.split("=") for line in lines)


def test_equal_records(lab):
    follow_on_aarch64(lab)
    here, there = records_of(lab.client, lab.build), records_of(lab.follower, lab.follower.build)
    expect(len(there) > 10000 and there.keys() <= here.keys(), "x86-64 lacks some of the calls")
    for key, record in there.items():
        expect_equal(record, here[key], f"the record of {key}")
    # With the calls that each ISA's C library chooses.
    run_across(lab, "-R", r"^calls\.(spellings_.*|epoll_pointers)$|^processes\.vfork$")


def test_attacks(lab):
    """The last column of docs/attacks.md."""
    sys.path.append(str(SOURCE / "tests/bugs"))
    bugs = importlib.import_module("check")
    follow_on_aarch64(lab)
    options = [*lab.link_options, *PATIENT, "--follower-exec", lab.follower.build / bugs.SERVER]
    for name in bugs.ATTACKS:
        print(name, end=": ", flush=True)
        bugs.check_cell(lab.build, name, "two ISAs", options)


def check_nginx(lab):
    servers.publish(lab, "small", 4096)
    run = servers.nginx(lab, workers=2).start(lab, *PATIENT)
    serve_pages(lab)
    h2load(lab, "small", 4096, 10000)
    run.stop()


def soak_nginx(lab):
    follow_on_aarch64(lab)
    check_nginx(lab)


def soak_nginx_swapped(lab):
    lead_on_aarch64(lab)
    check_nginx(lab)


def soak_lighttpd_with_tls(lab):
    follow_on_aarch64(lab)
    servers.make_certificate(lab)
    data = servers.publish(lab, "small", 4096)
    run = servers.lighttpd(lab, f"""
        server.modules += ("mod_openssl")
        $SERVER["socket"] == "{lab.leader.address}:{servers.HTTPS}" {{
            ssl.engine = "enable"
            ssl.pemfile = "{servers.CERTIFICATE}"
            ssl.privkey = "{servers.TLS_KEY}"
        }}
    """).start(lab, *PATIENT)
    for version in "1.2", "1.3":
        expect_page(lab, "small", data, "--tls-max", version, port=servers.HTTPS)
    run.stop()


def soak_redis_differs(lab):
    """As the compatibility page says, only its arm64 build tests the kernel as it starts."""
    follow_on_aarch64(lab)
    run = lab.start(servers.redis(lab).command, "--policy", "redis", *PATIENT)
    run.finish(DIVERGED, ["divergence"])
    expect_in("checkLinuxMadvFreeForkBug", run.show(), "the report")


def soak_sandbox(lab):
    """The follower asks about a call that has another number in the leader's filter."""
    follow_on_aarch64(lab)
    run = lab.start(["uname"], *PATIENT, prefix=refusing(lab.build, f"uname:{errno.EDOM}"))
    run.finish(1)
    expect_in("uname fails with EDOM", run.notices(), "the notices")


def soak_programs(lab):
    follow_on_aarch64(lab)
    here, there = (host.text("ldd", "--version").splitlines()[0]
                   for host in (lab.client, lab.follower))
    if here != there:
        raise Skip(f"the C libraries differ, and may lock differently: {here}; {there}")
    lab.follower.restart_daemon(["/usr", lab.build, WORK])
    run_across(lab, "-L", "^(calls|divergence|processes|signals|threads)$", "-LE", RERUNS,
               "-E", "|".join(INCOMPATIBLE))


def soak_typed_heap(lab):
    follow_on_aarch64(lab, "6.12")
    check_lighttpd(lab, "--set", "diversity.heap=typed")
