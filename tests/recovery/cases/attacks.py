"""Trying again does an attacker no good. The column for two ISAs is among the guests' cases."""

from retries import table, try_column
from testbed.sandbox import PROGRAMS


def soak_prevented_at_the_hundredth_try(bed):
    for column, options in table.OPTIONS.items():
        try_column(bed, column, options)


def soak_prevented_by_a_sanitizer_at_the_hundredth_try(bed):
    with table.sanitized_server() as built:
        program = bed.install(PROGRAMS / built.name, built.read_bytes(), 0o755)
    try_column(bed, "sanitizer", ["--follower-exec", program])
