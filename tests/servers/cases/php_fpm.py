"""PHP's FastCGI server, with opcache."""

import hashlib
import signal
from pathlib import Path

from testbed.checks import expect_in, need
from testbed.servers import PAGES

from .common import make_folders, prepare, stop

SCRIPT = b"""<?php
session_start();
echo hash("sha256", str_repeat($_GET["word"], 1000)), " ", random_int(0, 99), mt_rand(), uniqid();
echo preg_replace("/a+/", "-", " baaad ");
"""


def test_scripts(bed):
    version = max((path.parent.name for path in Path("/etc/php").glob("*/fpm")), default="")
    server = prepare(f"php-fpm{version}", "/var/lib")
    make_folders("www-data", "/run/php")
    script = bed.install(PAGES / "page.php", SCRIPT)
    log = Path(f"/var/log/php{version}-fpm.log")
    run = bed.start([server, "--nodaemonize"])
    for starts in 1, 2:
        run.until(lambda: bed.leader.read(log).count("ready to handle") == starts, "the workers")
        for word in map(str, range(10)):
            reply = bed.leader.text("env", f"SCRIPT_FILENAME={script}", "REQUEST_METHOD=GET",
                                    f"QUERY_STRING=word={word}", need("cgi-fcgi"), "-bind",
                                    "-connect", f"/run/php/php{version}-fpm.sock")
            expect_in(hashlib.sha256(word.encode() * 1000).hexdigest(), reply, "the reply")
            expect_in(" b-d ", reply, "the reply")
        if starts == 1:
            run.signal(signal.SIGUSR2)
    stop(bed, run)
