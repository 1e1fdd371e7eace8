"""What the cases of every label share."""

# An emulated processor that shares its core can be silent for a long time.
PATIENT = ["--set", "failure.timeout=60s"]

# Labels of tests/programs that a guest leaves out.
RERUNS = "soak|policy|level-none|two-followers|typed-heap|remote|paranoid"
