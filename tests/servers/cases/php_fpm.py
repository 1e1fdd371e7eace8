"""PHP's FastCGI server, with opcache."""

import hashlib
import signal
import socket
from pathlib import Path

from testbed.checks import expect_in, need
from testbed.servers import PAGES

from . import trials
from .common import Service, make_folders, prepare

VERSION = max((path.parent.name for path in Path("/etc/php").glob("*/fpm")), default="")
SOCKET = f"/run/php/php{VERSION}-fpm.sock"
LOG = Path(f"/var/log/php{VERSION}-fpm.log")
SCRIPT = b"""<?php
session_start();
echo hash("sha256", str_repeat($_GET["word"], 1000)), " ", random_int(0, 99), mt_rand(), uniqid();
echo preg_replace("/a+/", "-", " baaad "), spl_object_hash(new stdClass), json_encode($_GET);
unlink(tempnam("/tmp", "page"));
"""


class Php(Service):
    policy = "php-fpm"
    # FastCGI's record that begins a request, and the header of one with 32 bytes of parameters.
    opening = bytes.fromhex("0101000100080000 0001000000000000 0104000100200000")

    def __init__(self, bed):
        super().__init__(bed)
        self.command = [prepare(f"php-fpm{VERSION}", "/var/lib"), "--nodaemonize"]
        make_folders("www-data", "/run/php")
        self.script = bed.install(PAGES / "page.php", SCRIPT)

    def start(self, *options, **how):
        LOG.write_text("")
        super().start(*options, **how)

    def is_ready(self):
        return "ready to handle" in LOG.read_text()

    def connect(self):
        client = socket.socket(socket.AF_UNIX)
        client.connect(SOCKET)
        return client

    def work(self):
        for _ in range(10):
            word = str(next(self.numbers))
            reply = self.bed.leader.text("env", f"SCRIPT_FILENAME={self.script}",
                                         "REQUEST_METHOD=GET", f"QUERY_STRING=word={word}",
                                         need("cgi-fcgi"), "-bind", "-connect", SOCKET)
            expect_in(hashlib.sha256(word.encode() * 1000).hexdigest(), reply, "the reply")
            expect_in(" b-d ", reply, "the reply")

    def reload(self):
        self.signal_until(signal.SIGUSR2, LOG.read_text, "ready to handle")


def test_scripts(bed):
    trials.serve(Php(bed))


def test_learned(bed):
    trials.learn(Php(bed))


def test_attacked(bed):
    trials.attack(Php(bed))


def soak_scripts(bed):
    trials.soak(Php(bed))
