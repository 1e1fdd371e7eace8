"""Running dmvx policy learn, and reading what it wrote."""

from pathlib import Path

from testbed.checks import call, expect, expect_equal
from testbed.sandbox import WORK

POLICY = WORK / "learned.policy"
SITE = Path("/var/www/site")


def subject(bed, *steps):
    return [bed.build / "tests/learn/learn-subject", *steps]


def start(bed, program, *options, prefix=()):
    return bed.start([bed.build / "bin/dmvx", "policy", "learn", *options, "--", *program],
                     protected=False, prefix=prefix)


def learn(bed, program, *options, status=0, prefix=()):
    run = start(bed, program, *options, prefix=prefix)
    expect_equal(run.wait(), status, "the status of learn")
    return run


def settings(bed, policy=POLICY):
    """The lines of a valid policy that set something. Each must say what it gives up."""
    call(bed.build / "bin/dmvx", "policy", "check", policy)
    found = []
    for paragraph in policy.read_text().split("\n\n"):
        lines = [line for line in paragraph.splitlines() if line and line[0] not in "#["]
        expect(not lines or "\n# Gives up: " in paragraph, f"no price is named for {lines}")
        found += lines
    return sorted(found)


def comments():
    return " ".join(line[2:] for line in POLICY.read_text().splitlines() if line.startswith("#"))


def learn_anew(bed, *steps, status=0, prefix=()):
    """The settings for the subject with these steps."""
    POLICY.unlink(missing_ok=True)
    run = learn(bed, subject(bed, *steps), "-o", POLICY, status=status, prefix=prefix)
    expect("exited with" not in run.stderr(), "a step failed")
    return settings(bed)


def make(path, size=1):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(b"x" * size)
    return path
