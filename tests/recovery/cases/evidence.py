"""Recordings and cores, across restarts."""

import shutil
from pathlib import Path

from testbed.checks import expect, expect_equal, expect_in
from testbed.run import DIVERGED
from testbed.sandbox import WORK

from .common import RECOVER, ask, attack, dmvx, finish, never_refused, start

FOLDER = WORK / "evidence"
KEEPING = *RECOVER, "--record", FOLDER / "run", "--cores", FOLDER / "cores"


def test_each_start_has_its_own(bed):
    FOLDER.mkdir()
    run = start(bed, options=KEEPING)
    with never_refused():
        for request in "hijack", "leak":
            attack(run, request)
    ask()
    finish(bed, run, 2)
    reports = run.events("divergence")
    cores = {core for report in reports for core in report["cores"]}
    expect_equal(len(cores), 4, "cores that the reports name")
    for core in cores:
        expect(Path(core).read_bytes().startswith(b"\x7fELF"), f"{core} is no core")
    for name, report in zip(("run", "run.2"), reports):
        expect_in(report["id"], dmvx(bed, "replay", FOLDER / name, status=DIVERGED), "the replay")
    dmvx(bed, "replay", FOLDER / "run.3")


def test_restart_without_a_place_for_them(bed):
    """Serving matters more than they do."""
    FOLDER.mkdir()
    run = start(bed, options=[*KEEPING, "--stats", FOLDER / "stats"])
    shutil.rmtree(FOLDER)
    with never_refused():
        attack(run)
    for option in "--record", "--cores", "--stats":
        expect_in(option, run.notices(), "the notices")
    finish(bed, run, 1)
