#!/usr/bin/python3
"""policies.py BUILD NAME: that shipped policy still catches a hijack and a leak to a client."""

import sys
from pathlib import Path

from attacks import ATTACKS
from check import check_trigger, documented, serving
from testbed.checks import skipping
from testbed.sandbox import SOURCE


def column_for(name):
    """The column of docs/attacks.md that the policy is no weaker than."""
    text = (SOURCE / f"policy/shipped/{name}.policy").read_text()
    return next((layout for layout in ("congruent", "same-data") if f"\nlayout = {layout}" in text),
                "default")


def main(build, name):
    for row in "function-pointer", "over-read-code", "over-read-heap":
        outcome = documented(row, column_for(name))
        if outcome != "missed":
            with serving(build, ATTACKS[row].bug, ["--policy", name]) as server:
                check_trigger(server, ATTACKS[row], outcome)


if __name__ == "__main__":
    with skipping():
        main(Path(sys.argv[1]).resolve(), sys.argv[2])
