"""The first process of a host, which lives until its input ends.

With arguments, the host gets writable folders of its own, and keeps the trees that they name.
"""

import signal
import sys
from pathlib import Path

from .sandbox import make_private

if __name__ == "__main__":
    if sys.argv[1:]:
        make_private([Path(tree) for tree in sys.argv[1:]])
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    print("ready", flush=True)
    sys.stdin.read()
