"""Replays of tasks that were stopped in their own code."""

import os

from testbed.checks import Skip

from .common import expect_end, record


def test_landmarks_and_tethers(bed):
    """Each case prints what it has counted, which the replay compares."""
    if os.uname().machine != "x86_64":
        raise Skip("a task that makes no call is preempted only on x86-64")
    for case in "count_until_timer", "count_in_turns":
        record(bed, [bed.build / "tests/programs/turns", case])
        expect_end(bed)
