"""A progress bar on a terminal, and everywhere a line for each finished scenario."""

import shutil
import sys
import time

WIDTH = 20
CLEAR_LINE = "\r\033[K"


class Progress:
    def __init__(self, total: int) -> None:
        self.total = total
        self.begun = 0
        self.start = time.monotonic()

    def begin(self, step: str) -> None:
        if sys.stderr.isatty():
            bar = "#" * (WIDTH * self.begun // self.total)
            line = f"[{bar:.<{WIDTH}}] {self.time_left()} {step}"
            sys.stderr.write(CLEAR_LINE + line[:shutil.get_terminal_size().columns - 1])
            sys.stderr.flush()
        self.begun += 1

    def time_left(self) -> str:
        if not self.begun:
            return "-:--"
        left = (time.monotonic() - self.start) * (self.total - self.begun) / self.begun
        return "{}:{:02}".format(*divmod(round(left), 60))

    def reach(self, steps: int, message: str) -> None:
        self.begun = steps
        print(f"{CLEAR_LINE * sys.stderr.isatty()}{100 * steps // self.total:3}% {message}",
              file=sys.stderr)
