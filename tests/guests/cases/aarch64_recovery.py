"""Recovery with a follower of the other instruction set."""

import importlib
import sys

from testbed.sandbox import SOURCE

from .aarch64_mixed import follow_on_aarch64
from .common import PATIENT


def soak_prevented_at_the_hundredth_try(lab):
    sys.path.append(str(SOURCE / "tests/recovery"))
    retries = importlib.import_module("retries")
    follow_on_aarch64(lab)
    retries.try_column(lab, "two ISAs",
                       [*PATIENT, "--follower-exec", lab.follower.build / retries.table.SERVER])
