"""Runs dmvx's commands, as root or as another user."""

import shutil
import subprocess

from testbed.checks import PATIENCE, Skip, expect_equal, need
from testbed.sandbox import WORK, has_other_users


def as_user(uid):
    if not has_other_users():
        raise Skip("becoming another user takes a real root")
    return [need("setpriv"), f"--reuid={uid}", f"--regid={uid}", "--clear-groups"]


def share_build(bed):
    """Goes on with a copy that every user can reach, wherever the build is."""
    for part in "bin", "lib", "share":
        shutil.copytree(bed.build / part, WORK / "copy" / part)
    bed.build = WORK / "copy"


def output(*command, status=0, text=None):
    done = subprocess.run(command, input=text or "", stdout=subprocess.PIPE, timeout=PATIENCE,
                          stderr=subprocess.STDOUT, encoding="utf-8")
    expect_equal(done.returncode, status, f"{done.stdout}\nthe status of {command}")
    return done.stdout


def dmvx(bed, *words, status=0, prefix=()):
    return output(*prefix, bed.build / "bin/dmvx", *words, status=status)
