"""Two guests joined by Soft-RoCE. Each case checks several things, as booting is slow."""

import json
import signal
import time
from concurrent.futures import ThreadPoolExecutor

from testbed import roce, servers
from testbed.checks import PATIENCE, expect, expect_equal, expect_in
from testbed.clients import expect_page, h2load
from testbed.follower import KEY, PORT
from testbed.run import CANNOT_START, FOLLOWER_LOST
from testbed.sandbox import SOURCE, WORK
from testbed.suite import run_suite

from .common import PATIENT

RDMA = ["--transport", "rdma", *PATIENT]
MIB = 1 << 20


def join(lab, kernel="6.1"):
    leader, follower = lab.boot("x86_64", "x86_64", kernel=kernel)
    lab.lead_on(leader)
    lab.add_follower(follower)


def expect_transport(run, wanted):
    expect_equal(run.events("start")[0]["transport"], wanted, "the logged transport")
    expect_equal(json.loads(run.read("stats"))["link"]["transport"], wanted, "the counters'")


def expect_choice(lab, wanted, *options, notice=None, prefix=()):
    run = lab.start(["true"], *PATIENT, *options, prefix=prefix)
    run.finish()
    expect_transport(run, wanted)
    if notice:
        expect_in(notice, run.notices(), "the notices")
    else:
        expect("RDMA" not in run.notices(), f"a needless notice: {run.notices()}")


def expect_refusal(lab, words, prefix=()):
    run = lab.start(["true"], *RDMA, prefix=prefix)
    run.finish(CANNOT_START)
    expect_in(words, run.stderr(), "the error")


def check_choice(lab):
    """Leaves both hosts with a device."""
    expect_refusal(lab, "this host has no RDMA device")
    roce.enable(lab.leader)
    expect_refusal(lab, "its host has no RDMA device")
    expect_choice(lab, "tcp", notice="its host has no RDMA device")
    roce.enable(lab.follower)
    expect_choice(lab, "rdma")
    expect_choice(lab, "tcp", "--transport", "tcp")
    expect_refusal(lab, "may lock only 64 KiB", prefix=["prlimit", "--memlock=65536"])


def check_lighttpd(lab, requests):
    pages = {"small": servers.publish(lab, "small", 4096),
             "large": servers.publish(lab, "large", 4 * MIB)}
    before = roce.counter(lab.follower, "rdma_recvs")
    # With no copy of its own, the follower is sent every page.
    run = servers.lighttpd(lab).start(lab, *RDMA, "--set", "files.local=")
    for name, data in pages.items():
        expect_page(lab, name, data)
    h2load(lab, "small", 4096, requests)
    expect_equal(lab.leader.text("ss", "-Htn", "state", "established", f"dport = :{PORT}"), "",
                 "TCP connections to the follower")
    run.stop()
    expect_transport(run, "rdma")
    sent, messages = run.counter("link.bytes_sent"), roce.counter(lab.follower, "rdma_recvs")
    print(f"{sent} bytes went in {messages - before} RDMA messages")
    expect(sent > requests * 4096, "the pages did not travel")
    expect((messages - before) * 16384 >= sent, "the device's counter is too low")
    lab.expect_nothing_left()


def run_over_rdma(lab, *selection):
    run_suite(lab.leader, *selection, options=" ".join(map(str, [*lab.link_options, *RDMA])))


def start_cat(lab, *options):
    run = lab.start(["cat"], *RDMA, *options)
    run.tell("\n")
    run.until(run.stdout, "the echo")
    return run


def check_stall(lab):
    run, text = start_cat(lab), servers.page(6 * MIB).decode()
    connector = lab.follower.named("dmvx-connector").pid
    lab.follower.kill(connector, signal.SIGSTOP)

    def stands_still():
        before = len(run.stdout())
        time.sleep(1)
        return before > MIB and before == len(run.stdout())

    with ThreadPoolExecutor(1) as pool:
        feeding = pool.submit(run.process.stdin.write, text.encode())
        run.until(stands_still, "the leader to wait")
        held_at = len(run.stdout())
        lab.follower.kill(connector, signal.SIGCONT)
        feeding.result()
    run.end_input()
    run.finish()
    expect(held_at < 3 * MIB, f"the leader got {held_at} bytes ahead")
    expect(run.counter("follower.stalls"), "no stall was counted")
    expect_equal(run.stdout(), "\n" + text, "the output")
    expect_equal(roce.counter(lab.follower, "send_rnr_err"), 0, "messages that found no buffer")


def expect_loss(lab, run):
    run.finish(FOLLOWER_LOST, ["follower-lost"])
    expect_transport(run, "rdma")
    lab.expect_nothing_left()


def check_losses(lab):
    # Only the connection's end can tell of this one in time.
    run = start_cat(lab, "--set", "failure.timeout=10m")
    lab.follower.kill(lab.follower.named("dmvx-connector").pid, signal.SIGKILL)
    expect_loss(lab, run)

    run = start_cat(lab, "--set", "failure.timeout=16s")
    lab.cut_link()
    expect_loss(lab, run)


def check_all(lab, kernel, requests):
    join(lab, kernel)
    check_choice(lab)
    check_lighttpd(lab, requests)
    run_over_rdma(lab, "-R", r"^divergence\.path\.leader$")
    check_stall(lab)
    check_losses(lab)


def soak_two_guests_on_linux_6_1(lab):
    check_all(lab, "6.1", 1000)


def check_units(lab, kernel, *settings):
    guest, = lab.boot("x86_64", kernel=kernel)
    roce.enable(guest)
    # These start a hundred connectors. Each would load every adapter's library, and then use the
    # carry-less multiplication that QEMU is slowest at.
    guest.script("cd /etc/libibverbs.d; rm *; echo driver rxe >rxe.driver")
    environment = ["env", "OPENSSL_ia32cap=~0x200000000", "DMVX_TEST_CARRIER=rdma",
                   f"DMVX_TEST_ADDRESS={guest.address}", *settings]
    for program in ("tests/guests/rdma-carrier", "unit/unit-connector-guards",
                    "unit/unit-connector-streams"):
        print(guest.text(*environment, guest.build / program, timeout=30 * PATIENCE), flush=True)


def test_units(lab):
    check_units(lab, "6.1", "DMVX_TEST_BRIEF=1")


def soak_two_guests_on_linux_6_12(lab):
    check_all(lab, "6.12", 5000)


def soak_all_units_on_linux_6_12(lab):
    check_units(lab, "6.12")


def soak_programs(lab):
    join(lab)
    roce.enable(lab.leader, lab.follower)
    lab.follower.restart_daemon(["/usr", "/bin", "/lib", lab.build, WORK])
    run_over_rdma(lab, "-R", r"^(processes\.(fork|vfork|exec_script)|threads\.cancel_read"
                  r"|signals\.(restart|siginfo)|divergence\.path\.follower)$")


def soak_surroundings(lab):
    join(lab)
    roce.enable(lab.leader, lab.follower)
    # As many links as there can be, within the usual limit.
    expect_choice(lab, "rdma", *RDMA, *6 * ["--follower", lab.follower.address],
                  prefix=["prlimit", f"--memlock={8 * MIB}"])
    expect_choice(lab, "rdma", "--follower", "local")
    lab.follower.stop_daemon()

    lab.follower.address, address = "[::]", lab.follower.address
    lab.follower.start_daemon()
    lab.follower.address = address
    expect_choice(lab, "rdma")
    expect_choice(lab, "mixed", "--follower", lab.follower.control,
                  notice=f"no RDMA device with the address {lab.leader.control}")

    # RoCE's packets vanish, as behind a firewall.
    drop = "tc", "filter", "add", "dev", "eth0", "protocol", "ip", "parent", "1:", "u32"
    lab.leader.call("tc", "qdisc", "add", "dev", "eth0", "root", "handle", "1:", "prio")
    lab.leader.call(*drop, "match", "ip", "dport", "4791", "0xffff", "action", "drop")
    expect_choice(lab, "tcp", notice="UDP port 4791")
    lab.leader.call("tc", "qdisc", "delete", "dev", "eth0", "root")

    run = start_cat(lab)
    roce.disable(lab.follower)
    expect_loss(lab, run)


def soak_bench(lab):
    """Its figures mean nothing here."""
    join(lab)
    roce.enable(lab.leader, lab.follower)
    # The benchmark's client has addresses that the guests have too.
    for guest in lab.guests:
        guest.address = f"203.0.113.{guest.number}"
        guest.script(f"ip -4 address flush dev eth0; ip address add {guest.address}/24 dev eth0")
    lab.follower.restart_daemon(["/usr"])
    lab.leader.call(SOURCE / "bench/run", "--build", lab.build, "--output", "/root/results",
                    "--rounds", "1", "--seconds", "1", "--follower", lab.follower.address,
                    "--key", KEY, *RDMA, "--arbiter", "seccomp", "held",
                    timeout=20 * PATIENCE)
    results = json.loads(lab.leader.read("/root/results/results.json"))
    expect_equal(results["scenarios"][0]["used"], "rdma, seccomp", "what the benchmark measured")
