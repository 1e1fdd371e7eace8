"""The commands in the manual work as they are printed. page.py says how a page guides the test."""

import os
from pathlib import Path

from page import follow
from testbed.checks import Skip, need
from testbed.sandbox import PROGRAMS, SOURCE, WORK, has_other_users

# Each host gets its own /etc and /var/lib, with what Debian's packages of nginx leave on a host.
FRESH_HOST = """
    cp -a /etc /run/etc
    mount -n --bind /run/etc /etc
    rm -rf /etc/dmvx
    mount -n -t tmpfs tmpfs /var/lib
    mkdir -p /var/lib/nginx /var/log/nginx /var/www/html
    echo Welcome >/var/www/html/index.html
"""


def prepare(bed, *programs):
    if not has_other_users():
        raise Skip("the manual uses sudo, which takes a real root")
    for program in programs:
        need(program)
    web, guard = bed.leader, bed.client
    # This process is root already, and guard has no sshd.
    stand_ins = {"sudo": 'exec "$@"', "scp": f'[ "$3" = guard: ] && cp $1 $2 {guard.path(WORK)}'}
    for host in web, guard:
        host.call("sh", "-ec", FRESH_HOST)
        for name, script in stand_ins.items():
            host.write(PROGRAMS / name, f"#!/bin/sh\n{script}\n".encode(), 0o755)
    os.environ["PATH"] = f"{PROGRAMS}:/usr/local/bin:{os.environ['PATH']}"
    return {"web": web, "guard": guard}


def test_getting_started(bed):
    hosts = prepare(bed, "nginx", "curl", "cc", "gdb")
    Path("tests").symlink_to(SOURCE / "tests")
    follow(SOURCE / "docs/getting-started.md", hosts)


def test_operating(bed):
    follow(SOURCE / "docs/operating.md", prepare(bed, "redis-server", "systemd-sysusers"))
