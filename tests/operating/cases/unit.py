"""What dmvx unit prints. tests/guests/cases/systemd.py runs its drop-ins under systemd."""

import ctypes
import os
import shutil
import signal
from pathlib import Path

from testbed.checks import Skip, expect, expect_equal, expect_in, need, until
from testbed.run import DIVERGED
from testbed.sandbox import WORK

from .common import dmvx, output

UNITS = WORK / "units"
REMOTE = ["--follower", "192.0.2.2", "--key", "/etc/dmvx/link.key"]
# What every drop-in sets.
ALWAYS = {"ExecStart", "SyslogIdentifier", "RestartPreventExitStatus", "LogsDirectory",
          "LogsDirectoryMode"}
LINK = {"Wants", "After", "LoadCredential", "TimeoutStartSec"}
PR_SET_CHILD_SUBREAPER = 36
SHELL_CALLS = ["vfork"]


def write(name, text):
    (UNITS / name).parent.mkdir(parents=True, exist_ok=True)
    (UNITS / name).write_bytes(text if isinstance(text, bytes) else text.encode())


def unit(bed, *words, status=0, path=UNITS):
    return dmvx(bed, "unit", *words, status=status, prefix=["env", f"SYSTEMD_UNIT_PATH={path}"])


def settings(drop_in):
    found = {}
    for line in drop_in.replace(" \\\n  ", " ").splitlines():
        if line and line[0] not in "#[":
            key, value = line.split("=", 1)
            found.setdefault(key, []).append(value)
    return found


def made(bed, lines, *options):
    write("web.service", f"[Service]\nExecStart=/bin/cat\n{lines}\n")
    return settings(unit(bed, "web", *options))


def commands(bed, name):
    """What follows dmvx-run's options in each ExecStart=."""
    reset, *lines = settings(unit(bed, name))["ExecStart"]
    expect_equal(reset, "", "the first ExecStart=")
    return [line.partition(" -- ")[2] for line in lines]


def test_debian_units(bed):
    analyze = need("systemd-analyze")
    for name, policy in (("lighttpd",) * 2, ("nginx",) * 2, ("redis-server", "redis"),
                         ("redis-server@a", "redis"), ("memcached",) * 2):
        need(name.partition("@")[0])
        for options in [], REMOTE:
            drop_in = unit(bed, name, *options, path="")
            expect_in(f"--policy {policy} ", drop_in, "the drop-in")
            write(f"{name}.service.d/zz-dmvx.conf", drop_in)
            said = output("env", f"SYSTEMD_UNIT_PATH={UNITS}:", analyze, "verify", "--man=no",
                          f"{name}.service")
            expect("zz-dmvx.conf" not in said, f"systemd finds fault with it:\n{said}")
            expect_equal(unit(bed, name, *options, path=f"{UNITS}:"), drop_in, "a second drop-in")


def test_adds_no_restriction(bed):
    """An entry in a list that the unit does not use would forbid everything else."""
    unused = ("SystemCallFilter=@basic-io\nSystemCallFilter=\nRestrictAddressFamilies=\n"
              "NoExecPaths=\nCapabilityBoundingSet=~\nRestrictSUIDSGID=No\nLockPersonality=0\n")
    for lines in "", unused:
        expect_equal(set(made(bed, lines)), ALWAYS, "the settings")
        expect_equal(set(made(bed, lines, *REMOTE, "--transport=rdma")), ALWAYS | LINK,
                     "the settings")


def test_loosens_only_for_a_need(bed):
    same_data = ["--set", "diversity.layout=same-data"]
    rdma = [*REMOTE, "--transport", "rdma"]
    for line, spared, needy, key, value in (
            ("LockPersonality=yes", [], same_data, "LockPersonality", "no"),
            ("RestrictAddressFamilies=none", [], REMOTE, "RestrictAddressFamilies", "AF_INET"),
            ("RestrictAddressFamilies=none", REMOTE, rdma, "RestrictAddressFamilies", "AF_NETLINK"),
            ("RestrictAddressFamilies=none", [], ["--metrics", "[::1]:9447"],
             "RestrictAddressFamilies", "AF_INET6"),
            ("IPAddressDeny=any", [], REMOTE, "IPAddressAllow", "192.0.2.2"),
            ("CapabilityBoundingSet=", REMOTE + same_data, same_data, "CapabilityBoundingSet",
             "CAP_SETPCAP"),
            ("PrivateDevices=yes", REMOTE, rdma, "BindPaths", "/dev/infiniband"),
            ("PrivateDevices=yes", [], ["--arbiter=kmod"], "BindPaths", "/dev/dmvx-arbiter"),
            ("DevicePolicy=closed", REMOTE, rdma, "DeviceAllow", "char-infiniband_verbs"),
            ("NoExecPaths=/", [], ["--on-event", "true"], "ExecPaths", "/bin/sh")):
        for options, wanted in (spared, False), (needy, True):
            words = " ".join(made(bed, line, *options).get(key, [])).split()
            expect_equal(value in words, wanted, f"{key}={value} for {line} with {options}")
    expect_equal(set(made(bed, "User=redis\nCapabilityBoundingSet=\nMemoryDenyWriteExecute=yes")),
                 ALWAYS, "the settings")
    expect_equal(set(made(bed, "RestrictNamespaces=yes", *REMOTE)), ALWAYS | LINK, "the settings")


def test_hidden_policy(bed):
    policy = bed.install(Path("/var/tmp/site.policy"), b"include = nginx\n")
    os.chdir(policy.parent)
    found = made(bed, "PrivateTmp=yes", "--pol", policy.name)
    expect_in(f" {policy} ", found["ExecStart"][1], "the command")
    expect(str(policy) in found["BindReadOnlyPaths"], f"the policy stays hidden: {found}")


def test_supervision(bed):
    for lines, key, wanted in (
            ("", "RestartPreventExitStatus", ["86"]),
            ("Type=forking", "RestartPreventExitStatus", ["86", "SIGKILL"]),
            ("", "TimeoutStartSec", ["120s 90s"]),
            ("TimeoutStartSec=5\nTimeoutSec=1min", "TimeoutStartSec", ["120s 1min"]),
            ("TimeoutStartSec=infinity", "TimeoutStartSec", None),
            ("Type=oneshot", "TimeoutStartSec", None),
            ("KillSignal=SIGWINCH", "KillMode", ["mixed"]),
            ("KillSignal=SIGINT", "KillMode", None),
            ("", "SyslogIdentifier", ["cat"]),
            ("SyslogIdentifier=web", "SyslogIdentifier", None),
            ("LogsDirectory=web", "LogsDirectory", None)):
        expect_equal(made(bed, lines, *REMOTE).get(key), wanted, f"{key} for '{lines}'")


def test_abbreviated_wait(bed):
    found = made(bed, "", *REMOTE, "--wa=5s")
    expect_equal(found["TimeoutStartSec"], ["5s 90s"], "the timeout")


def test_key(bed):
    found = made(bed, "", "--follower=guard", "--key", "100% mine")
    expect_equal(found["LoadCredential"], [f"dmvx.key:{WORK}/100%% mine"], "the credential")
    expect_in("--key ${CREDENTIALS_DIRECTORY}/dmvx.key ", found["ExecStart"][1], "the command")
    found = made(bed, "ExecStart=\nExecStart=-:/bin/cat", *REMOTE, "--name=$a")
    expect_in('--key %d/dmvx.key --name "$a"', found["ExecStart"][1], "the command")
    expect(found["ExecStart"][1].startswith("-:/"), f"the prefixes are lost: {found}")


def test_quoting(bed):
    command = made(bed, "", "--on-event", 'echo "$HOME" 5% \\\nUser=root')["ExecStart"][1]
    expect_in(r'--on-event "echo \"$$HOME\" 5%% \\\x0aUser=root" -- ', command, "the command")


def test_syntax(bed):
    write("web.service", "\ufeff[Service]\r\nType=oneshot\r\n ExecStart = /bin/a 'b ; c' \\\r\n"
          "# d\r\n;e\\\r\n%i $F\r\nExecStart=/bin/g \\\\\n[Install]\nExecStart=/bin/h")
    expect_equal(commands(bed, "web.service"), ["/bin/a 'b ; c'  %i $F", "/bin/g \\\\"], "commands")


def test_drop_ins(bed):
    def add(name, word):
        write(name, f"[Service]\nExecStart=/bin/{word}\n")

    add("my-web@.service", "unit")
    add("service.d/1.conf", "all")
    add("my-.service.d/2.conf", "family")
    add("my-web@.service.d/3.conf", "hidden")
    add("my-web@a.service.d/3.conf", "instance")
    add("my-web@.service.d/4.conf", "template")
    add("my-web@a.service.d/5.conf.old", "ignored")
    (UNITS / "alias@.service").symlink_to("my-web@.service")
    for name in "my-web@a", "alias@a":
        expect_equal(commands(bed, name), [f"/bin/{word}" for word in
                                           ("unit", "all", "family", "instance", "template")], name)
    expect_in("/my-web@a.service.d/zz-dmvx.conf", unit(bed, "alias@a"), "the drop-in")
    add("apart/web.service", "unit")
    write("apart/web.service.d/override.conf", "[Service]\nExecStart=\nExecStart=/bin/own")
    expect_equal(commands(bed, UNITS / "apart/web.service"), ["/bin/own"], "a file's commands")


def test_refusals(bed):
    def refused(cause, *words, status=1):
        said = unit(bed, *words, status=status)
        expect(cause in said and said.count("\n") == 1, f"no line with '{cause}':\n{said}")

    for text, cause in (("ExecStart=@/bin/cat dog", '"@"'), ('ExecStart="-/bin/cat"', "quotes"),
                        ("ExecStart=/bin/a ; /bin/b", "several"), ("", "no ExecStart="),
                        ("ExecStart=/usr/bin/dmvx-run cat", "already"),
                        ("ExecStart=/bin/cat\nDynamicUser=yes", "User="),
                        ("ExecStart=/bin/cat\nRootDirectory=/srv", "RootDirectory="),
                        ("ExecStart=/bin/cat\nPrivateNetwork=yes", "local follower"),
                        ("#" * 300000, "too long")):
        write("web.service", f"[Service]\n{text}\n")
        refused(cause, "web", *REMOTE)
    write("web.service", "[Service]\nExecStart=/bin/cat".encode("utf-16"))
    refused("UTF-16", "web")
    write("web.service", "[Service]\nExecStart=/bin/cat")
    write("web.service.d/zzz.conf", "[Service]\nExecStart=\nExecStart=/bin/cat")
    refused("would override", "web")
    shutil.rmtree(UNITS / "web.service.d")
    (UNITS / "masked.service").symlink_to("/dev/null")
    refused("unmask", "masked")
    refused(r"absent\x1b.service", "absent\x1b")
    refused("not a service", UNITS)
    for words, cause in (([], "no service"), (["web", "b"], "unexpected"),
                         (["web", "--polcy=a"], "--policy"), (["web", "--key"], "needs a value"),
                         (["web", "--follower=a"], "--key"), (["web", "--set=a.b=c"], "--set"),
                         (["web", "--follower=a:b", "--key=k"], "port"),
                         (["web", "--key=a\nb"], "LoadCredential=")):
        refused(cause, *words, status=2)


def test_log_is_complete_when_a_daemon_ends(bed):
    """With KillMode=mixed, as nginx has it, systemd then kills the monitor."""
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    bed.add_follower()
    for _ in range(5):
        run = bed.start(["/bin/sh", "-c", "exec 3<&0; read _ <&3 & echo $!"])
        run.finish()
        monitors = [process.pid for process in bed.leader.processes()
                    if process.name == "dmvx-monitor"]
        run.tell("\n")
        os.waitpid(int(run.stdout()), 0)
        for pid in monitors:
            os.kill(pid, signal.SIGKILL)
        expect(run.events("exit"), "the log has no exit")


def only_listed_calls(bed, *options):
    """With an empty allow-list, systemd permits @default and what the drop-in adds."""
    analyze = need("systemd-analyze")
    if os.uname().machine != "x86_64":
        raise Skip("the list was drawn up on x86-64")
    listed = " ".join(made(bed, "SystemCallFilter=@default", *options)["SystemCallFilter"]).split()
    default = [word for line in output(analyze, "syscall-filter", "@default").splitlines()[2:]
               for word in line.split()]
    return [bed.build / "tests/operating/allowing", " ".join([*listed, *default, *SHELL_CALLS])]


def test_listed_calls_suffice_for_an_own_allocator(bed):
    run = bed.start([bed.build / "tests/programs/heap-linked"], "--set=diversity.heap=typed",
                    prefix=only_listed_calls(bed))
    run.finish()
    expect_in("has an allocator of its own", run.notices(), "the notices")


def test_listed_calls_suffice(bed):
    prefix = only_listed_calls(bed)
    bed.add_follower()
    for follower in [], ["--follower", "local"]:
        run = bed.start(["/bin/sh", "-c", "/bin/echo ready; read _; head /proc/self/maps"],
                        *follower, "--set=diversity.layout=same-data", "--on-event", ": >event",
                        prefix=prefix)
        run.until(run.stdout, "the greeting")
        dmvx(bed, "status")
        run.tell("\n")
        run.finish(DIVERGED, ["divergence"])
        until(Path("event").exists, "the --on-event command to run")
        Path("event").unlink()


def test_recovery(bed):
    recover = "--set=failure.on-divergence=recover"
    write("web.service", "[Service]\nExecStart=/bin/cat\n")
    expect_in("failure.on-divergence=recover", unit(bed, "web"), "the offer")
    forking = made(bed, "Type=forking\nPIDFile=/run/web.pid", recover)
    expect_equal([forking.get(key) for key in ("Type", "PIDFile", "RestartPreventExitStatus")],
                 [["notify"], [""], None], "the settings")
    run = bed.start(["/bin/sh", "-c", "read _ && exec head /proc/self/maps"], recover,
                    prefix=only_listed_calls(bed, recover))
    run.tell("\n")
    run.until(lambda: run.events("recovered"), "the restart")
    dmvx(bed, "restart", "sh")
    run.end_input()
    run.finish(1, ["divergence"])
