"""To real systemd, a program that dmvx starts again stays one service."""

import socket

from testbed.checks import expect, expect_equal, until

from .systemd import SLOW, UNITS, Machine

# Each type's port, and the steps of tests/recovery/fragile.c that suit it.
SERVICES = {
    "simple": (8000, "tcp=8000"),
    "notify": (8001, "tcp=8001 notify=READY=1"),
    "forking": (8002, "daemon pidfile=/run/forking.pid tcp=8002"),
}


def ask(machine, port, request):
    with socket.create_connection((machine.guest.address, port), SLOW) as client:
        client.sendall(f"{request}\n".encode())
        try:
            return client.recv(200).decode()
        except ConnectionResetError:
            return ""


def check_service(machine, kind, port):
    machine.systemctl("start", kind)
    until(lambda: machine.guest.listens(port), f"{kind} to listen", SLOW)
    before = machine.show(kind, "MainPID")
    servers = {ask(machine, port, "hello").split()[0]}
    for _ in range(2):
        expect_equal(ask(machine, port, "hijack"), "", "the reply to the attack")
        # A refused connection would raise an error.
        servers.add(ask(machine, port, "hello").split()[0])
    expect_equal(len(servers), 3, "different processes")
    expect_equal(machine.show(kind, "MainPID", "ActiveState", "NRestarts"),
                 [*before, "active", "0"], f"the state of {kind}")
    machine.expect_protected(kind)
    machine.systemctl("stop", kind)
    expect_equal(machine.show(kind, "ActiveState", "Result"), ["inactive", "success"], "its end")
    expect_equal(machine.events(kind), ["start", *["divergence", "start", "recovered"] * 2, "exit"],
                 f"the events of {kind}")
    expect(not machine.guest.listens(port), "the port is still open")


def soak_recovery(lab):
    with Machine(lab) as machine:
        for kind, (_, steps) in SERVICES.items():
            pid_file = "PIDFile=/run/forking.pid\n" if kind == "forking" else ""
            machine.guest.write(UNITS / f"{kind}.service", (
                f"[Service]\nType={kind}\n{pid_file}"
                f"ExecStart={lab.build}/tests/recovery/fragile {steps}\n").encode())
        machine.protect(SERVICES, "--set", "failure.on-divergence=recover")
        for kind, (port, _) in SERVICES.items():
            print(kind, flush=True)
            check_service(machine, kind, port)
