"""What `cmake --install` gives works from any prefix, for any user, without the build."""

import os
import re
from pathlib import Path

from testbed import installing
from testbed.checks import Skip, call, expect, expect_equal, expect_in, need
from testbed.sandbox import WORK

from .common import dmvx, output
from .usable import expect_usable

PREFIX = WORK / "some prefix"


def install(bed):
    installing.install_build(bed.build, PREFIX)
    bed.build = PREFIX


def test_unprivileged_user(bed):
    build = bed.build
    install(bed)
    expect_usable(bed, PREFIX, build)


def settings():
    """Every SECTION.KEY in the parser's table."""
    table = (Path(__file__).parents[3] / "policy/keys.c").read_text()
    return [".".join(key) for key in re.findall(r'{ "([\w-]+)", "([\w-]+)", KEY_', table)]


def test_man_pages(bed):
    install(bed)
    pages = {page.name: page.read_text() for page in PREFIX.glob("share/man/man?/*")}
    if not pages:
        raise Skip("scdoc was not installed when the build was configured")
    expect_equal(sorted(pages), ["dmvx-policy.5", "dmvx-run.1", "dmvx.1", "dmvxd.8"], "the pages")
    for command in re.findall(r"^  (\w+)", dmvx(bed, "--help"), re.MULTILINE):
        expect_in(rf"\fB{command}", pages["dmvx.1"], "dmvx(1)")
    policy = pages["dmvx-policy.5"].replace("\\-", "-").replace("\\&", "")
    for wanted in *(rf"\fB{key}\fR =" for key in settings()), "One of: async, held.":
        expect_in(wanted, policy, "dmvx-policy(5)")
    expect("(null)" not in policy, "a row of policy/keys.c has no .help")
    for command, page in ("dmvx-run", "dmvx-run.1"), ("dmvxd", "dmvxd.8"):
        usage = output(PREFIX / "bin" / command, "--help")
        for option in re.findall(r"^  --([\w-]+)", usage, re.MULTILINE):
            expect_in(f"--{option}", pages[page].replace("\\-", "-"), page)


def test_unit(bed):
    analyze = need("systemd-analyze")
    install(bed)
    unit = PREFIX / "lib/systemd/system/dmvxd.service"
    expect_in(f'ExecStart="{PREFIX}/bin/dmvxd"', unit.read_text(), "the unit")
    expect_equal(output(analyze, "verify", "--man=no", unit), "", "what systemd says of the unit")


def test_logrotate(bed):
    logrotate = need("logrotate")
    install(bed)
    logs = [bed.install(Path("/var/log", name), b"{}\n", 0o600)
            for name in ("dmvxd/dmvxd.jsonl", "dmvx/nginx/dmvx.jsonl")]
    # This host has no such user.
    rules = (PREFIX / "share/dmvx/dmvx.logrotate").read_text().replace("dmvx dmvx", "root root")
    call(logrotate, "--force", "--state", WORK / "state",
         bed.install(WORK / "rules", rules.encode()))
    for log in logs:
        expect(log.with_suffix(".jsonl.1").exists() and not log.exists(), f"{log} was not rotated")


def completions(*words):
    """What is offered for the last word, which bash breaks at "=" and ":" before it asks."""
    script = """. "$1"; COMP_LINE=$2 COMP_POINT=${#2}; shift 2
                COMP_WORDS=("$@") COMP_CWORD=$(($# - 1)) word=${*: -1}
                $(complete -p "$1" | awk '{ print $(NF - 1) }') "$1" "${word#[=:]}" "${@: -2:1}"
                printf '%s\\n' "${COMPREPLY[@]}" """
    pieces = [piece for word in words for piece in re.findall("[=:]|[^=:]+|^$", word)]
    return output("env", f"PATH={PREFIX}/bin:{os.environ['PATH']}", "bash", "-c", script, "bash",
                  PREFIX / "share/bash-completion/completions" / words[0], " ".join(words),
                  *pieces).splitlines()


def test_completion(bed):
    install(bed)
    run = bed.start(["cat"], "--name", "my $(web)")
    run.tell("ready\n")
    run.until(run.stdout, "the echo")
    for words, wanted in ((["dmvx", "sta"], "status"), (["dmvx", "status", "--p"], "--prometheus"),
                          (["dmvx", "detach", "m"], r"my\ \$\(web\)"),
                          (["dmvx-run", "--policy", "red"], "redis"),
                          (["dmvx-run", "--wa"], "--wait-follower"),
                          (["dmvx", "unit", "--policy", "red"], "redis"),
                          (["dmvx", "unit", "memcach"], "memcached"),
                          (["dmvx", "policy", "check", "red"], "redis"),
                          (["dmvx", "bench", "--policy", "red"], "redis"),
                          (["dmvx-run", "--set", "monitor.l"], "monitor.level="),
                          (["dmvx-run", "--set=monitor.output=h"], "held"),
                          (["dmvx-run", "--set", "calls.deny=kill,execvea"], "kill,execveat"),
                          (["dmvx-run", "--set", "calls.deny=ioctl:FIONR"], "FIONREAD"),
                          (["dmvx", "unit", "--set", "files.local=/pro"], "/proc/"),
                          (["dmvx-run", "--metrics", "12"], "127.0.0.1:"),
                          (["dmvxd", "--metrics", "12"], "127.0.0.1:"),
                          (["dmvxd", "--al"], "--allow")):
        expect_equal(completions(*words), [wanted], f"the completions of {words}")
    expect_equal(completions("dmvx-run", "--set", ""), [f"{key}=" for key in settings()], "keys")
    expect_equal(completions("dmvx-run", "--set", "log.data="), ["excerpt", "none", "full"],
                 "values")
