"""Runs the shell blocks of a page of the manual, in order, as its reader would.

A block runs on web, must succeed, and is waited for. A comment on the line before it, which a
reader does not see, can say otherwise: <!-- test: on=guard prints="listening on" -->

on=guard        Run it on the other host.
prints=PATTERN  Its output must match this regular expression.
fails           It must fail.
retry           Repeat it until it passes, as it needs a server that is still starting.
types           Give it the lines that follow "(gdb) " in the next block.
background      Leave it running, and go on as soon as its output matches.
ends=STATUS     Of a background block: the next block that "settles" must make it end so.
settles         Afterwards, wait for each background block that has "ends".
skip=REASON     Do not run it.
instead=SCRIPT  Of a skipped block: run this, which has the effect that later blocks need.
"""

import os
import re
import shlex
import subprocess
import tempfile
from pathlib import Path

from testbed.checks import PATIENCE, Failure, expect, expect_equal, until
from testbed.sandbox import WORK

FENCE = re.compile(r"(?:^<!-- test:([^\n]*)-->\n)?^```(\w*)\n(.*?)^```$", re.M | re.S)
MARKS = {"on", "prints", "fails", "retry", "types", "background", "ends", "settles", "skip",
         "instead"}


class Block:
    def __init__(self, place, comment, script, next_block):
        self.place, self.script = place, script
        self.marks = dict(word.partition("=")[::2] for word in shlex.split(comment))
        expect(self.marks.keys() <= MARKS, f"{place}: unknown marks {self.marks.keys() - MARKS}")
        if "skip" in self.marks:
            expect(self.marks["skip"], f"{place}: a skipped block must say why")
            self.script = self.marks.get("instead", "")
        self.typed = ""
        if "types" in self.marks:
            self.typed = "".join(re.findall(r"^\(gdb\) (.*\n)", next_block, re.M))
        self.process, self.file = None, None

    def start(self, hosts):
        self.file = tempfile.NamedTemporaryFile()
        host = hosts[self.marks.get("on", "web")]
        self.process = subprocess.Popen(
            host.command("env", "-C", WORK, "bash", "-e", "-o", "pipefail", "-c", self.script),
            stdin=subprocess.PIPE, stdout=self.file, stderr=self.file, text=True)
        self.process.stdin.write(self.typed)
        self.process.stdin.close()

    def output(self):
        return Path(self.file.name).read_text(errors="replace") if self.file else ""

    def has_printed(self):
        return re.search(self.marks.get("prints", ""), self.output(), re.S)

    def passes(self, hosts):
        self.start(hosts)
        failed = self.process.wait(PATIENCE) != 0
        return failed == ("fails" in self.marks) and self.has_printed()

    def run(self, hosts):
        if "background" in self.marks:
            self.start(hosts)
            until(self.has_printed, f"the output of {self.place}")
        elif "retry" in self.marks:
            until(lambda: self.passes(hosts), f"{self.place} to pass")
        elif not self.passes(hosts):
            raise Failure(f"{self.place} gave {self.process.returncode}, with {self.marks}")

    def settle(self):
        if "ends" in self.marks:
            expect_equal(self.process.wait(PATIENCE), int(self.marks["ends"]),
                         f"the status of {self.place}")


def blocks_of(page):
    text = page.read_text()
    fences = list(FENCE.finditer(text))
    bodies = [fence[3] for fence in fences[1:]] + [""]
    blocks = [Block(f"{page.name}:{text.count(os.linesep, 0, fence.start(3)) + 1}", fence[1] or "",
                    fence[3], next_block)
              for fence, next_block in zip(fences, bodies) if fence[2] == "sh"]
    expect_equal(sum(bool(block.marks) for block in blocks), text.count("<!-- test:"),
                 f"the comments in {page.name} that stand right before a shell block")
    return blocks


def follow(page, hosts):
    """Prints what was run and what came of it, whether or not all went well."""
    started = []
    try:
        for block in blocks_of(page):
            started.append(block)
            block.run(hosts)
            if "settles" in block.marks:
                for earlier in started:
                    earlier.settle()
        expect(started, f"{page.name} has no commands")
    finally:
        for block in started:
            print(f"--- {block.place} {block.marks.get('skip', '')}\n{block.script}")
            print(block.output())
