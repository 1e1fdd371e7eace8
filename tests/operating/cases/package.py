"""dmvx as a user gets it: built from a clone, or installed from its Debian package."""

import pwd
from pathlib import Path

from testbed import installing
from testbed.checks import call, expect, expect_equal, need
from testbed.installing import BUILD_PATIENCE, CMAKE
from testbed.sandbox import WORK

from .common import as_user
from .usable import USER, expect_usable


def soak_clone_with_clang(bed):
    """The main build shows that gcc has no warning, and this that clang has none."""
    as_user(USER)
    tree, prefix = installing.clone(bed.build), WORK / "prefix"
    call(CMAKE, "-G", "Ninja", "-S", tree, "-B", tree / "build", "-DBUILD_TESTING=OFF",
         f"-DCMAKE_C_COMPILER={need('clang')}", "-DDMVX_WERROR=ON", timeout=BUILD_PATIENCE)
    said = call(CMAKE, "--build", tree / "build", timeout=BUILD_PATIENCE).decode()
    expect("warning:" not in said, f"the linker or the assembler warned:\n{said}")
    for check in "addresses", "vectors":
        call(tree / "tests/ipmon/run", check, tree / "build/ipmon/ipmon", need("objdump"))
    call(CMAKE, "--install", tree / "build", "--prefix", prefix)
    expect_usable(bed, prefix, bed.build)


def test_debian(bed):
    as_user(USER)
    lintian = need("lintian")
    installing.make_system_private()
    packages = installing.build_packages(installing.clone(bed.build))
    call(lintian, "--allow-root", "--fail-on", "error", *packages.values(), timeout=BUILD_PATIENCE)

    call("dpkg", "--no-triggers", "--install", packages["dmvx"])
    expect_equal(pwd.getpwnam("dmvx").pw_shell, "/usr/sbin/nologin", "the user's shell")
    settings = [Path("/etc/default/dmvxd"), Path("/etc/logrotate.d/dmvx")]
    for file in *settings, Path("/lib/systemd/system/dmvxd.service"):
        expect(file.exists(), f"the package lacks {file}")
    expect(not [*Path("/etc/systemd/system").glob("*/dmvxd.service")], "dmvxd is enabled")
    expect_usable(bed, Path("/usr"), bed.build)

    call("dpkg", "--no-triggers", "--purge", "dmvx")
    for file in *settings, Path("/usr/lib/dmvx"):
        expect(not file.exists(), f"purging leaves {file}")
