"""Which directories become local trees."""

import json
import os
from pathlib import Path

from testbed.checks import expect, expect_equal, expect_in
from testbed.sandbox import WORK

from .common import POLICY, SITE, comments, learn_anew, make, subject

MIB = 1 << 20


def trees(bed, *steps, prefix=()):
    return [line.removeprefix("local = ") for line in learn_anew(bed, *steps, prefix=prefix)
            if line.startswith("local")]


def test_often_or_in_bulk(bed):
    found = trees(bed, "read", make(SITE / "bulk/file", MIB), "times", "20", "read",
                  make(SITE / "cold/file"), "times", "100", "read", make(SITE / "café au lait/a"))
    expect_equal(found, [f"{SITE}/bulk", f"{SITE}/café au lait"], "the trees")


def test_cold_folders_add_up(bed):
    for number in range(120):
        make(SITE / f"{number}/file")
    expect_equal(trees(bed, "times", "120", "folders", SITE), [str(SITE)], "the trees")


def test_a_tree_covers_those_below(bed):
    found = trees(bed, "read", make(SITE / "below/a", MIB), "read", make(SITE / "a", MIB))
    expect_equal(found, [str(SITE)], "the trees")


def test_written(bed):
    page, gone = make(SITE / "page", MIB), make(SITE / "below/gone")
    make(SITE.parent / "moved")
    for steps in (["write", SITE / "below/log"], ["remove", os.path.relpath(gone)],
                  ["move", SITE / "new"]):
        expect_equal(trees(bed, "read", page, *steps), [], f"the trees after {steps}")
        expect_in("the program also wrote there", comments(), "the policy")
    inherited = ["sh", "-c", f'exec "$@" >{SITE}/out', "sh"]
    expect_equal(trees(bed, "read", page, "write", "-", prefix=inherited), [], "the trees")
    expect_equal(trees(bed, "read", page, "write", f"{SITE}2"), [str(SITE)], "the trees")


def test_system_and_wide(bed):
    files = ["/etc/passwd", "/proc/sys/kernel/ostype", "/dev/null", make(Path("/dev/shm/a/b")),
             make(Path("/tmp/a")), make(Path("/var/log/a")), "/usr/lib/os-release"]
    steps = [word for file in files for word in ("read", file)]
    expect_equal(trees(bed, "times", "100", *steps), [], "the trees")
    for note in ("/etc were read much, but it is not local: it holds the system's",
                 "/var/log were read much, but it is not local: it is too wide"):
        expect_in(note, comments(), "the policy")


def test_indirect_names(bed):
    page = make(SITE / "page", MIB)
    (WORK / "link").symlink_to(SITE)
    for name in os.path.relpath(page), WORK / "link/page", f"{SITE}/../site/page":
        expect_equal(trees(bed, "read", name), [], f"the trees for {name}")
        expect_in("relative paths or through links", comments(), "the policy")
    expect_equal(trees(bed, "read", f"{SITE}//page"), [str(SITE)], "the trees")


def test_hostile_names(bed):
    names = ["a\n[monitor]\nchecking = relaxed", "b,", "c ", "d #e", "f\x1b[2J", "g\udcff", "h*",
             "i\u00a0j", "k\rlevel = none"]
    steps = [word for name in names for word in ("read", make(SITE / name / "file", MIB))]
    found = learn_anew(bed, *steps)
    expect_equal([line.split()[0] for line in found], ["level"], "the keys")
    expect_equal(comments().count("cannot hold its name"), len(names), "the refusals")
    expect(not {0x1b, 0x0d, 0xff} & set(POLICY.read_bytes()), "raw bytes reached the policy")


def test_a_full_table_loses_no_write(bed):
    for number in range(4200):
        make(SITE / f"{number}/file")
    steps = ["times", "4200", "folders", SITE, "times", "1", "write", SITE / "4199/log"]
    expect_equal(trees(bed, *steps), [], "the trees")
    bed.start(subject(bed, *steps), "--observe", "seen").finish()
    expect_equal(len(json.loads(Path("seen").read_text())["folders"]), 4096, "the folders kept")
