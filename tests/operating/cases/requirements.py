"""CMake names everything that is too old, and the manual states the same versions."""

import os
import re
import subprocess

from testbed.checks import expect, expect_in, need
from testbed.sandbox import SOURCE, WORK

OLD = WORK / "old"


def test_too_old(bed):
    """With stand-ins for headers and for pkg-config's files, which come before the system's."""
    for name, text in {
        "gnu/libc-version.h": "#define __GLIBC__ 2\n#define __GLIBC_MINOR__ 35",
        "linux/version.h": "#define LINUX_VERSION_CODE 331664",
        "Zydis/Zydis.h": "#define ZYDIS_VERSION (ZyanU64)0x0003000200010000ULL",
        "xxhash.h": "#include <absent.h>",
        "ini.h": "",
        "libssl.pc": "Name: ssl\nDescription: old\nVersion: 1.1.1",
    }.items():
        bed.install(OLD / name, f"{text}\n".encode())
    done = subprocess.run(
        [os.environ["DMVX_CMAKE"], "-S", SOURCE, "-B", WORK / "configured"], text=True,
        stdout=subprocess.PIPE, stderr=subprocess.STDOUT, timeout=120,
        env={**os.environ, "CC": need("gcc"), "CFLAGS": f"-I{OLD} -U__GNUC__ -D__GNUC__=9",
             "PKG_CONFIG_PATH": str(OLD)})
    expect(done.returncode, "CMake accepted the old system")
    for line in ("glibc 2.35 is too old; dmvx needs 2.36 or later", "GCC 9.", "inih was not found",
                 "linux-headers 5.15 is too old; dmvx needs 6.1", "libssl 1.1.1 is too old",
                 "xxHash was not found; dmvx needs 0.8"):
        expect_in(line, done.stdout, "what CMake says")
    if os.uname().machine == "x86_64":
        expect_in("Zydis 3.2 is too old; dmvx needs 4.0", done.stdout, "what CMake says")
    expect("jansson" not in done.stdout, f"it blames what is new enough:\n{done.stdout}")


def test_manual(bed):
    manual = "".join(page.read_text() for page in SOURCE.glob("docs/**/*.md"))
    rules = (SOURCE / "packaging/requirements.cmake").read_text()
    versions = re.findall(r"require\w*\(([\w-]+) (?:\$\S+ )?([\d.]+)", rules)
    expect(len(versions) > 10, f"too few requirements were found: {versions}")
    for name, least in versions:
        expect_in(f"{name} {least}", manual, "the manual")
