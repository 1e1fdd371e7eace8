"""lighttpd's features, each without an alarm."""

import dataclasses
import hashlib
import re
import signal
from pathlib import Path

from testbed.checks import Skip, expect, expect_equal, expect_in, need
from testbed.clients import expect_page, fetch, url, wrk
from testbed.sandbox import PROGRAMS, WORK, has_other_users
from testbed.servers import (CERTIFICATE, HTTP, HTTPS, TLS_KEY, Server, lighttpd,
                             make_certificate, page, publish)

from .common import LARGE, SMALL, await_growth, meanwhile, soak, one_core_soak
from .serving import ACCESS_LOG, LOGGING

SCRIPT = b"""#!/bin/sh
printf 'Content-Type: text/plain\\r\\n\\r\\n%s ' "$QUERY_STRING"
sha256sum
"""


def start(bed):
    """A server with every feature on."""
    publish(bed, "small", SMALL)
    make_certificate(bed)
    bed.install(PROGRAMS / "digest.cgi", SCRIPT, 0o755)
    return lighttpd(bed, f"""
        server.modules += ("mod_openssl", "mod_alias", "mod_cgi")
        {LOGGING}
        alias.url = ("/cgi/" => "{PROGRAMS}/")
        cgi.assign = (".cgi" => "")
        $SERVER["socket"] == "{bed.leader.address}:{HTTPS}" {{
            ssl.engine = "enable"
            ssl.pemfile = "{CERTIFICATE}"
            ssl.privkey = "{TLS_KEY}"
            ssl.openssl.ssl-conf-cmd = ("MinProtocol" => "TLSv1.2")
        }}
    """).start(bed)


def check_tls(bed):
    for version in "1.2", "1.3":
        expect_page(bed, "small", page(SMALL), "--http1.1", "--tls-max", version, port=HTTPS)
    wrk(bed, "small", 1, port=HTTPS)


def check_http2(bed):
    expect_page(bed, "small", page(SMALL), "--http2-prior-knowledge")
    for port in HTTP, HTTPS:
        output = bed.client.text(need("h2load"), "-n2000", "-c4", "-m8", url(bed, "small", port))
        for part in "protocol: h2", "2000 succeeded", "2000 2xx", f"({2000 * SMALL}) data":
            expect_in(part, output, "h2load's report")


def check_cgi(bed, size, *options, port=HTTP):
    """Posts that many bytes to a script, which returns their digest."""
    body = WORK / "body"
    body.write_bytes(page(size))
    wanted = f"size={size} {hashlib.sha256(page(size)).hexdigest()}  -\n".encode()
    expect_page(bed, f"cgi/digest.cgi?size={size}", wanted, "--data-binary", f"@{body}",
                "--header", "Expect:", *options, port=port)


def check_uploads(bed):
    """These are large enough to pass through temporary files."""
    check_cgi(bed, 3 << 20)
    check_cgi(bed, 1 << 20, "--header", "Transfer-Encoding: chunked")
    check_cgi(bed, 1 << 20, port=HTTPS)


def check_rotation(bed, run):
    with meanwhile(wrk, bed, "small", 2):
        await_growth(run, ACCESS_LOG)
        ACCESS_LOG.replace(ACCESS_LOG.with_suffix(".old"))
        run.signal(signal.SIGHUP)
        run.until(ACCESS_LOG.exists, "a new access log")
    fetch(bed, "small?rotated")
    run.until(lambda: b"?rotated" in ACCESS_LOG.read_bytes(), "a line in the new log")


def check_restart(bed, run):
    def starts():
        return run.stderr().count("server started")

    with meanwhile(wrk, bed, "small", 2, may_drop=True):
        await_growth(run, ACCESS_LOG)
        before = starts()
        run.signal(signal.SIGUSR1)
        run.until(lambda: starts() > before, "the restart")
    expect_page(bed, "small", page(SMALL))


def test_tls(bed):
    run = start(bed)
    check_tls(bed)
    expect_page(bed, "large", publish(bed, "large", LARGE), port=HTTPS)
    run.stop()


def test_http2(bed):
    run = start(bed)
    check_http2(bed)
    run.stop()


def test_cgi(bed):
    run = start(bed)
    for size in 0, 2, 100, 1000:
        check_cgi(bed, size)
    run.stop()


def test_uploads(bed):
    run = start(bed)
    check_uploads(bed)
    run.stop()


def test_log_rotation(bed):
    run = start(bed)
    check_rotation(bed, run)
    run.stop()


def test_graceful_restart(bed):
    run = start(bed)
    check_restart(bed, run)
    run.stop()


def test_debian_configuration(bed):
    if not has_other_users():
        raise Skip("only a real root can change to the user www-data")
    program = need("lighttpd")
    data = publish(bed, "index.html", SMALL)
    bed.leader.call("install", "-d", "-o", "www-data", "-g", "www-data", "/run/lighttpd",
                    "/var/log/lighttpd", "/var/cache/lighttpd/uploads")
    run = Server("lighttpd", [program, "-D", "-f", "/etc/lighttpd/lighttpd.conf"], 80).start(bed)
    expect_page(bed, "", data, port=80)
    expect_equal(int(Path("/run/lighttpd.pid").read_text()), run.pid, "the pid file")
    for close in False, True:
        wrk(bed, "index.html", 1, close=close, port=80)
    run.stop()


def litmus(bed, protected):
    """The outcome of each of its checks."""
    folder = WORK / f"dav-{protected}"
    (folder / "root").mkdir(parents=True)
    server = lighttpd(bed, f"""
        server.modules += ("mod_webdav")
        server.document-root := "{folder}/root"
        webdav.activate = "enable"
        webdav.sqlite-db-name = "{folder}/properties.db"
    """)
    run = dataclasses.replace(server, policy="lighttpd-webdav").start(bed, protected=protected)
    output = bed.client.text("env", f"--chdir={folder}", need("litmus"), "--keep-going",
                             url(bed, ""), timeout=400)
    run.stop()
    return re.findall(r"(\d+\. \w+)\.* +(pass|FAIL|SKIPPED|WARNING)", output)


def test_litmus(bed):
    native = litmus(bed, protected=False)
    expect(sum(outcome == "pass" for _, outcome in native) > 50, f"litmus natively: {native}")
    protected = litmus(bed, protected=True)
    expect(protected == native, f"outcomes differ: {sorted(set(protected) ^ set(native))}")


def mixed_load(bed, run):
    check_tls(bed)
    with meanwhile(wrk, bed, "small", 2, close=True):
        check_http2(bed)
        check_uploads(bed)
    check_rotation(bed, run)
    check_restart(bed, run)


def soak_mixed(bed):
    soak(bed, start, mixed_load)


def soak_mixed_on_one_core(bed):
    one_core_soak(bed, start, mixed_load)
