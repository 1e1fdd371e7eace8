"""The kernel arbiter, built from its sources and loaded in a guest."""

import errno
import json
import os
import re
import shutil
import signal
import subprocess

from testbed import servers, suite
from testbed.checks import PATIENCE, expect, expect_equal, expect_in, need, until
from testbed.clients import expect_page, h2load
from testbed.follower import LOG
from testbed.run import CANNOT_START, refusing
from testbed.sandbox import SOURCE, WORK

from .common import PATIENT, RERUNS

KMOD = ["--arbiter", "kmod", *PATIENT]
MODULE = WORK / "arbiter-kmod/dmvx_arbiter.ko"
LINES_MAX = 1000

SAMPLE = (r"^(divergence\.(path|write_100k)\.leader|processes\.(fork|vfork|exec_script)"
          r"|threads\.cancel_read|signals\.(restart|siginfo)|sites\.registers_sse"
          r"|mirror\.write|held\.sent_at_close)$")
TOKEN_SAMPLE = ("right_token", "no_token", "wrong_token", "spent_token", "other_threads_token",
                "other_call_number")


def build_module(guest):
    sources = [file for file in (SOURCE / "arbiter-kmod").rglob("*.[ch]")
               if not file.name.endswith(".mod.c")]
    lines = sum(len(file.read_text().splitlines()) for file in sources)
    expect(lines < LINES_MAX, f"the module has grown to {lines} lines")
    shutil.copytree(SOURCE / "arbiter-kmod", MODULE.parent)
    need("sparse")
    # The headers in backports lack a script without which the kernel's build does not run sparse.
    check = "C=0" if guest.kernel.name == "backport" else "C=2"
    done = suite.run(["make", "-s", "-C", MODULE.parent, f"KDIR={guest.kernel}/build", check, "W=1",
                      f"CROSS_COMPILE={guest.isa}-linux-gnu-", "CONFIG_DEBUG_INFO_BTF_MODULES="],
                     dict(os.environ))
    expect_equal((done.returncode, done.stdout), (0, ""), "what the compiler and sparse say")


def load(guest):
    guest.script(f"insmod {MODULE}")


def can_unload(guest):
    return guest.script("rmmod dmvx_arbiter 2>/dev/null && echo yes || :")


def unload(guest):
    """A follower may take a moment longer to end than its leader."""
    until(lambda: can_unload(guest), "the module to be unused")


def boot(lab, isa, kernel, cpus=1):
    guest, = lab.boot(isa, kernel=kernel, cpus=cpus)
    lab.lead_on(guest)
    build_module(guest)
    load(guest)
    return guest


def program(guest, name):
    return guest.build / "tests/guests/kmod" / f"kmod-{name}"


def cases_of(guest, name):
    return guest.text(program(guest, name), "--list").split()


def expect_arbiter(run, name):
    expect_equal(run.events("start")[0]["arbiter"], name, "the arbiter in the log")
    expect_equal(json.loads(run.read("stats"))["arbiter"], name, "the arbiter in the counters")


def check_tokens(guest, names=()):
    def run_case(test):
        return suite.run([SOURCE / "tests/programs/run-case", program(guest, "tokens"),
                          test["name"]],
                         {**os.environ, "TMPDIR": str(WORK), "DMVX_TEST_GUEST": guest.control,
                          "DMVX_BIN": str(guest.build / "leaky"),
                          "DMVX_TEST_OPTIONS": " ".join(KMOD)})

    suite.run_each([{"name": name} for name in names or cases_of(guest, "tokens")], run_case)


def check_device(guest):
    guest.script(f"cases=$({program(guest, 'device')} --list); test -n \"$cases\"; "
                 f"for case in $cases; do {program(guest, 'device')} $case; done")


def pointers_in(guest, name):
    """What points into the window from the memory of the two variants that have that name."""
    variants = [process.pid for process in guest.variants() if process.name == name]
    expect_equal(len(variants), 2, "variants")
    found = []
    for pid in variants:
        *pointers, summary = guest.text(program(guest, "find-pointers"), str(pid)).splitlines()
        expect(int(summary.split()[1]) > 100_000, f"too little was scanned: {summary}")
        found += pointers
    return found


def pointers_after(lab, guest, case):
    run = lab.start([program(guest, "busy"), case], *KMOD)
    run.until(lambda: "ready" in run.stdout(), "the calls to be made")
    found = pointers_in(guest, "kmod-busy")
    run.end_input()
    run.finish()
    expect(run.counter("calls.in_process") > 200, "ipmon carried too few calls")
    lab.expect_nothing_left()
    return found


def check_no_pointers(lab, guest):
    expect_equal(pointers_after(lab, guest, "busy"), [], "pointers into the window")


def check_scan_finds_pointer(lab, guest):
    expect(pointers_after(lab, guest, "busy_with_pointer"), "the scan misses a planted pointer")


def check_lighttpd(lab, guest, requests, *options):
    small, large = servers.publish(lab, "small", 4096), servers.publish(lab, "large", 1 << 20)
    run = servers.lighttpd(lab).start(lab, *KMOD, *options)
    expect_page(lab, "small", small)
    expect_page(lab, "large", large)
    h2load(lab, "small", len(small), requests)
    expect(not can_unload(guest), "the module was unloaded while in use")
    if not lab.followers:
        expect_equal(pointers_in(guest, "lighttpd"), [], "pointers into the window")
    for process in guest.variants():
        maps = guest.read(f"/proc/{process.pid}/maps")
        expect(not re.search(r"r-xp 0+ 00:00 0 *$", maps, re.M), f"it has stubs:\n{maps}")
    run.stop()
    expect_arbiter(run, "kmod")
    expect_equal(run.counter("calls.patched_sites"), 0, "patched sites")
    expect(run.counter("calls.in_process") > 2 * requests, "ipmon carried too few calls")
    lab.expect_nothing_left()


def check_choice(lab, guest):
    """Leaves the module loaded."""
    for option, used in ("auto", "kmod"), ("seccomp", "seccomp"):
        run = lab.start(["true"], "--arbiter", option, *PATIENT)
        run.finish()
        expect_arbiter(run, used)
    unload(guest)
    run = lab.start(["true"], *KMOD)
    run.finish(CANNOT_START)
    expect_in("modprobe dmvx_arbiter", run.stderr(), "the error")
    load(guest)


def check_other_filter(lab, guest):
    """A call with the right token still has to pass it."""
    run = lab.start(["uname"], *KMOD, prefix=refusing(guest.build, f"uname:{errno.EDOM}"))
    run.finish(1)
    expect_in(os.strerror(errno.EDOM), run.stderr(), "uname's error")
    expect(run.counter("calls.in_process"), "ipmon carried no call")
    lab.expect_nothing_left()


def await_call(guest, pid):
    """Until it sleeps in a call that came through the gate."""
    until(lambda: guest.script(f"grep -q 'State:.S' /proc/{pid}/status && "
                               f"grep -E '000220$' /proc/{pid}/syscall || :"), "it to block")


def check_restarts(lab, guest):
    """The kernel restarts a call after a freeze, and no tracer hears of it."""
    group = "/sys/fs/cgroup/frozen"
    guest.script(f"[ -d {group} ] || {{ mount -t cgroup2 none /sys/fs/cgroup; mkdir {group}; }}")
    for command in ["cat"], ["sleep", "1000"]:
        run = lab.start(command, *KMOD)
        run.tell("The monitor carries a descriptor's first read.")
        pid = run.until(lambda: run.events("start"), "the start")[0]["pid"]
        for disturbance in (f"echo {pid} >{group}/cgroup.procs; echo 1 >{group}/cgroup.freeze; "
                            f"until grep -q 'frozen 1' {group}/cgroup.events; do :; done; "
                            f"echo 0 >{group}/cgroup.freeze", f"kill -WINCH {pid}",
                            f"kill -STOP {pid}; until grep -qi 'State:.t' /proc/{pid}/status; "
                            f"do :; done; kill -CONT {pid}"):
            await_call(guest, pid)
            guest.script(disturbance)
        await_call(guest, pid)
        guest.kill(pid, signal.SIGTERM)
        run.finish(128 + signal.SIGTERM)
    lab.expect_nothing_left()


def check_fails_closed(lab, guest):
    """With its probes switched off, the module no longer stands between gate and filter."""
    switch = "/sys/kernel/debug/kprobes/enabled"
    guest.script(f"mount -t debugfs none /sys/kernel/debug; echo 0 >{switch}")
    check_tokens(guest, ["no_token"])
    run = lab.start(["uname"], *KMOD)
    run.finish()
    expect_equal(run.counter("calls.in_process"), 0, "calls in process")
    guest.script(f"echo 1 >{switch}")


def check_reloading(lab, guest, times):
    """Another process makes calls under a filter, and starts children, all the while."""
    bystander = subprocess.Popen(guest.command(
        *refusing(guest.build, "getcwd:1"), "/run/busybox", "sh", "-ec",
        "while [ ! -e /run/reloaded ]; do /run/busybox sleep 0.1; done"), stdin=subprocess.DEVNULL)
    for _ in range(times):
        unload(guest)
        load(guest)
        lab.start(["uname"], *KMOD).finish()
    guest.script("touch /run/reloaded")
    expect_equal(bystander.wait(PATIENCE), 0, "the other process's status")


def run_programs(guest, *selection):
    suite.run_suite(guest, *selection, options=" ".join(KMOD))


def test_linux_6_1(lab):
    guest = boot(lab, "x86_64", "6.1")
    check_tokens(guest, TOKEN_SAMPLE)
    check_device(guest)
    check_choice(lab, guest)
    check_restarts(lab, guest)
    check_no_pointers(lab, guest)
    check_lighttpd(lab, guest, 200)
    unload(guest)


def soak_sample_on_linux_6_12(lab):
    guest = boot(lab, "x86_64", "6.12")
    check_lighttpd(lab, guest, 200)
    run_programs(guest, "-R", SAMPLE)
    check_other_filter(lab, guest)
    check_reloading(lab, guest, 2)
    unload(guest)


def backported_linux(lab):
    """Not a test of CTest's: scripts/test-debian-13 runs it, where that kernel's compiler is."""
    guest = boot(lab, "x86_64", "backport")
    print("Linux", guest.script("uname -r"))
    check_tokens(guest, TOKEN_SAMPLE)
    check_device(guest)
    check_other_filter(lab, guest)
    check_restarts(lab, guest)
    check_fails_closed(lab, guest)
    check_lighttpd(lab, guest, 200)
    run_programs(guest, "-R", SAMPLE)
    unload(guest)


def check_guards(lab, isa, kernel):
    guest = boot(lab, isa, kernel, cpus=2)
    check_device(guest)
    check_choice(lab, guest)
    check_restarts(lab, guest)
    check_no_pointers(lab, guest)
    check_scan_finds_pointer(lab, guest)
    check_other_filter(lab, guest)
    check_fails_closed(lab, guest)
    check_lighttpd(lab, guest, 5000)
    check_lighttpd(lab, guest, 1000, "--set", "monitor.output=held")
    check_reloading(lab, guest, 10)
    unload(guest)


def check_all_tokens(lab, isa, kernel):
    guest = boot(lab, isa, kernel)
    check_tokens(guest)
    unload(guest)


def check_programs(lab, isa, kernel, subjects):
    guest = boot(lab, isa, kernel)
    run_programs(guest, "-L", f"^({subjects})$", "-LE", RERUNS)
    unload(guest)


def soak_tokens_6_1(lab):
    check_all_tokens(lab, "x86_64", "6.1")


def soak_tokens_6_12(lab):
    check_all_tokens(lab, "x86_64", "6.12")


def soak_guards_6_1(lab):
    check_guards(lab, "x86_64", "6.1")


def soak_guards_6_12(lab):
    check_guards(lab, "x86_64", "6.12")


def soak_programs_6_1(lab):
    check_programs(lab, "x86_64", "6.1", "divergence|processes|signals|threads")


def soak_programs_6_12(lab):
    check_programs(lab, "x86_64", "6.12", "divergence|processes|signals|threads")


def soak_other_programs(lab):
    check_programs(lab, "x86_64", "6.1", "calls|guards|held|mirror|prediction|sites|static|nonpie")


def soak_remote_followers(lab):
    guest = boot(lab, "x86_64", "6.12")
    follower, = lab.boot("x86_64", kernel="6.12")
    lab.add_follower(follower)
    run = lab.start(["true"], *KMOD)
    run.finish(CANNOT_START)
    for part in f"follower {follower.address}", "modprobe dmvx_arbiter":
        expect_in(part, run.stderr(), "the error")
    run = lab.start(["uname"], *PATIENT)
    run.finish()
    expect_arbiter(run, "kmod")
    # The module has the leader record this refusal, so the follower must not skip the call.
    lab.start(["uname"], *PATIENT, prefix=refusing(guest.build, f"uname:{errno.EDOM}")).finish(1)
    load(follower)
    check_lighttpd(lab, guest, 2000)
    starts = [event["arbiter"] for event in map(json.loads, follower.read(LOG).splitlines())
              if event["event"] == "start"]
    expect_equal(starts, ["seccomp", "seccomp", "kmod"], "the follower's arbiters")
    unload(follower)


def soak_bench(lab):
    """Its figures mean nothing here."""
    guest = boot(lab, "x86_64", "6.12")
    guest.call(SOURCE / "bench/run", "--build", lab.build, "--output", "/root/results",
               "--rounds", "1", "--seconds", "1", "--arbiter", "kmod", "start",
               timeout=20 * PATIENCE)
    results = json.loads(guest.read("/root/results/results.json"))
    expect_equal(results["scenarios"][0]["used"], "local, kmod", "what the benchmark measured")
