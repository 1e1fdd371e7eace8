"""dmvx doctor names the cause of each broken set-up."""

import errno
import json
import shutil
from pathlib import Path

from testbed.checks import Skip, call, expect, expect_equal, need, until
from testbed.follower import KEY, LOG
from testbed.run import refusing
from testbed.sandbox import PROGRAMS, WORK, mount_empty

from .common import as_user, dmvx, share_build

ENV = "/usr/bin/env"
MARK = WORK / "ran"
SET_CPUID = "0:0xffffffff:0x1012"


def built(bed, name):
    return bed.build / "tests/operating" / name


def doctor(bed, *words, status=0, prefix=()):
    return dmvx(bed, "doctor", *words, status=status, prefix=prefix)


def expect_line(report, finding, check, *parts):
    expect(any(line.split()[:2] == [finding, check] and all(str(part) in line for part in parts)
               for line in report.splitlines()), f"no '{finding} {check}' with {parts}:\n{report}")


def doctor_under(bed, rule, status=0):
    return doctor(bed, status=status, prefix=refusing(bed.build, rule))


def with_follower(bed, program, status=0):
    report = doctor(bed, *bed.link_options, program, status=status)
    expect(not MARK.exists(), "the program's code ran")
    return report


def test_healthy(bed):
    report = doctor(bed, "cat")
    for check in "yama", "ptrace", "seccomp", "trial", "program":
        expect_line(report, "ok", check)


def test_usage(bed):
    for words in (["--follower", "127.0.0.1"], ["--key"], ["--nonsense"], ["-x"], ["a", "b"],
                  ["--key=a", "--key=b"]):
        expect("--help" in doctor(bed, *words, status=2), f"no hint for {words}")


def test_blocked_calls(bed):
    for name, check in ("ptrace",) * 2, ("seccomp",) * 2, ("pidfd_getfd", "filters"):
        for action in errno.EPERM, "kill":
            report = doctor_under(bed, f"{name}:{action}", status=1)
            expect_line(report, "FAILED", check, name, "SystemCallFilter=")


def test_inherited_filter(bed):
    expect_line(doctor_under(bed, f"reboot:{errno.EPERM}"), "warning", "filters", "inherited")


def test_cpuid(bed):
    expect_line(doctor_under(bed, f"arch_prctl:{errno.ENODEV}:{SET_CPUID}"), "warning", "cpuid")
    expect_line(doctor_under(bed, f"arch_prctl:0:{SET_CPUID}"), "ok", "cpuid")


def test_yama(bed):
    """With a stand-in for the setting, since the real one is the whole machine's."""
    user = as_user(4001)
    share_build(bed)
    mount_empty(Path("/proc/sys/kernel"))
    scope = Path("/proc/sys/kernel/yama/ptrace_scope")
    scope.parent.mkdir()
    for value, cure in (2, "sysctl"), (3, "reboot"):
        scope.write_text(f"{value}\n")
        expect_line(doctor(bed, status=1, prefix=user), "FAILED", "yama", cure)


def test_capability(bed):
    prefix = [need("setpriv"), "--bounding-set=-sys_ptrace", "--inh-caps=-sys_ptrace"]
    expect_line(doctor(bed, prefix=prefix), "warning", "capabilities", "--cap-add")


def test_module(bed):
    """With stand-ins. tests/guests/cases/systemd.py has the real one."""
    mount_empty(Path("/sys/module"))
    mount_empty(Path("/dev"))
    Path("/dev/null").touch()
    expect_line(doctor(bed), "ok", "module", "not loaded", "dmvx-arbiter-dkms")
    Path("/sys/module/dmvx_arbiter").mkdir()
    report = doctor(bed)
    if "build it with GCC" in report:
        raise Skip("this build cannot use the module")
    expect_line(report, "warning", "module", "/dev/dmvx-arbiter", "sandbox")
    Path("/dev/dmvx-arbiter").touch()
    expect_line(doctor_under(bed, "ioctl:0"), "warning", "module", "version 0")


def test_rdma(bed):
    """With stand-ins. tests/guests/cases/systemd.py has a device."""
    classes, manager = Path("/sys/class"), Path("/dev/infiniband/rdma_cm")
    mount_empty(classes)
    mount_empty(Path("/dev"))
    Path("/dev/null").touch()
    expect_line(doctor(bed), "ok", "rdma", "no device")
    (classes / "infiniband/rxe0").mkdir(parents=True)
    expect_line(doctor(bed), "warning", "rdma", "modprobe rdma_ucm")
    (classes / "misc/rdma_cm").mkdir(parents=True)
    expect_line(doctor(bed), "warning", "rdma", manager)
    bed.install(manager, b"")
    expect_line(doctor(bed, prefix=["prlimit", "--memlock=65536"]), "warning", "rdma", "ulimit -l")
    # No verbs are behind the stand-ins, so the trial with a follower falls back.
    bed.add_follower()
    expect_line(doctor(bed, *bed.link_options), "warning", "fabric", "not reached over RDMA")


def test_broken_installation(bed):
    share_build(bed)
    shutil.rmtree(bed.build / "lib")
    expect_line(doctor(bed, status=1), "FAILED", "trial", "reinstall")


def test_programs(bed):
    text = bed.install(PROGRAMS / "text", b"words\n", 0o755)
    script = bed.install(PROGRAMS / "script", b"#!/bin/sh\n", 0o755)
    expect_line(doctor(bed, built(bed, "marker-fixed")), "warning", "program", "not PIE")
    expect_line(doctor(bed, script), "unchecked", "program", "interpreter")
    expect_line(doctor(bed, text, status=1), "FAILED", "program", "64-bit")
    expect_line(doctor(bed, "absent\x1b", status=1), "FAILED", "program", r"absent\x1b")


def test_program_in_path_is_not_executable(bed):
    program = bed.install(PROGRAMS / "plain", b"")
    report = doctor(bed, "plain", status=1, prefix=["env", f"PATH={PROGRAMS}"])
    expect_line(report, "FAILED", "program", program, "Permission denied")


def test_follower(bed):
    bed.add_follower()
    report = with_follower(bed, built(bed, "marker"))
    for check in "follower", "builds":
        expect_line(report, "ok", check)
    expect(" round-trip " in report, f"no round trip in:\n{report}")
    call(built(bed, "marker"))
    expect(MARK.exists(), "the program leaves no mark even when it runs")


def test_follower_logs_no_failure(bed):
    """The follower allows only the program, as the manual advises."""
    follower = bed.add_follower()
    follower.restart_daemon([built(bed, "marker")])
    for _ in range(5):
        with_follower(bed, built(bed, "marker"))
    until(lambda: not follower.processes(), "the follower's runs to end")
    events = map(json.loads, follower.read(LOG).splitlines())
    expect_equal([(event["event"], event.get("status")) for event in events
                  if event["event"] == "exit" or "the leader" in event.get("message", "")],
                 [("exit", 0)] * 5, "how the runs ended in dmvxd's log")


def test_link(bed):
    follower = bed.add_follower()
    other = WORK / "other.key"
    dmvx(bed, "keygen", other)
    for address, key, cause in ((follower.address, other, "refused the key"),
                                (follower.address, WORK / "absent", "cannot read key"),
                                (f"{follower.address}:1", KEY, "is dmvxd listening")):
        report = doctor(bed, "--follower", address, "--key", key, "cat", status=1)
        expect_line(report, "FAILED", "follower", cause)
        expect_line(report, "unchecked", "builds")


def test_program_differs(bed):
    program = built(bed, "marker")
    bed.add_follower().call("mount", "-n", "--bind", built(bed, "marker-fixed"), program)
    expect_line(with_follower(bed, program, 1), "FAILED", "builds", program, "another build")


def test_library_differs(bed):
    library = built(bed, "libmark1.so")
    bed.add_follower().call("mount", "-n", "--bind", built(bed, "libmark2.so"), library)
    expect_line(with_follower(bed, built(bed, "marker"), 1), "FAILED", "builds", library,
                "another build")


def test_library_unusable(bed):
    bed.add_follower().call("mount", "-n", "--bind", "/dev/null", built(bed, "libmark1.so"))
    expect_line(with_follower(bed, built(bed, "marker"), 1), "FAILED", "builds", "libmark1.so",
                "install")


def test_allow_list(bed):
    follower, program = bed.add_follower(), built(bed, "marker")
    follower.restart_daemon([ENV])
    expect_line(with_follower(bed, program, 1), "FAILED", "builds", program, "--allow")
    follower.restart_daemon([program])
    expect_line(with_follower(bed, program), "ok", "builds")


def test_never_runs_the_program(bed):
    bed.add_follower()
    marker = built(bed, "marker").read_bytes()
    for program in (built(bed, "marker-static"), bed.install(PROGRAMS / "setuid", marker, 0o4755),
                    bed.install(PROGRAMS / "script", f"#!/bin/sh\n>{MARK}\n".encode(), 0o755)):
        expect_line(with_follower(bed, program), "unchecked", "builds")
