#!/usr/bin/python3
"""clients.py BUILD FUNCTION: whom a report blames, and which inputs it shows."""

import socket
from pathlib import Path

from serving import Server, dmvx_log, main
from testbed.checks import PATIENCE, Skip, expect, expect_equal, expect_in


def inputs_of(event):
    return [(each.get("client"), bytes.fromhex(each["hex"]).decode()) for each in event["inputs"]]


def expect_blamed(event, client, request, transport="tcp"):
    expect_equal((event.get("client"), event.get("client_transport")), (client.name, transport),
                 "the client")
    expect_equal([text for name, text in inputs_of(event) if name == client.name][-1], request,
                 "its last input")


def expect_nobody(event):
    expect_equal((event.get("client"), event.get("client_transport")), (None, None), "the client")


def attack(style, request, *options, transport="tcp", **settings):
    """Between two others, both of which stay connected if the server can serve several."""
    server = Server(style, *options, **settings)
    clients = []
    for _ in range(3):
        if style in ("dup", "pass") and clients:
            clients[-1].socket.close()
        clients.append(server.connect().ask())
    culprit = clients[2 if style in ("dup", "pass") else 1]
    culprit.send(request)
    event = server.divergence()
    expect_blamed(event, culprit, request, transport)
    return server, event


def test_client_that_left():
    """The leader has given its descriptor to another before the follower gets there."""
    server = Server("loop")
    server.connect().ask().socket.close()
    culprit = server.connect().ask()
    with server.running_ahead():
        culprit.send("last")
        while culprit.socket.recv(64):
            pass
        server.connect().ask("innocent")
    event = server.divergence()
    expect_blamed(event, culprit, "last")
    expect_equal(inputs_of(event)[-1], (culprit.name, "last"), "the last input")
    expect_equal(event["variants"][0]["descriptor"],
                 f"socket (closed since), peer {culprit.name}", "the descriptor")


def test_client_by_style():
    for style in "loop", "thread", "dup", "fork", "share", "exec", "pass", "join":
        for request in "leak", "hijack":
            print(style, request)
            attack(style, request)


def test_client_by_call():
    for call in "readv", "recvfrom", "recvmsg", "recvmmsg":
        attack("loop", "hijack this", call=call)
    for call in "recvfrom", "recvmsg", "recvmmsg":
        attack("datagram", "leak this", family="udp", transport="udp", call=call)


def test_client_by_policy():
    attack("loop", "leak", "--policy", "paranoid")
    attack("loop", "hijack", "--set", "monitor.level=none")
    attack("loop", "hijack", "--set", "monitor.checking=relaxed")
    attack("dup", "leak", "--follower", "local", "--follower", "local")


def test_client_unix():
    for style in "loop", "exec":
        attack(style, "hijack", family="unix", transport="unix")
        for name in Path().glob("[sc][ol]*"):
            name.unlink()


def test_client_ipv6():
    try:
        socket.create_server(("::1", 0), family=socket.AF_INET6).close()
    except OSError:
        raise Skip("this host has no IPv6 on its loopback") from None
    for style in "loop", "pass":
        attack(style, "leak", family="tcp6")


def test_client_among_many():
    """More happens after its accept than the ledger holds, and others go on after its request."""
    server = Server("loop")
    culprit, others = server.connect(), [server.connect() for _ in range(100)]
    for _ in range(340):
        for other in others:
            other.send("." * 100)
        for other in others:
            other.socket.recv(2)
    # Opening a file for writing waits for the follower, so that the ring has room again.
    others[0].ask("sync")
    with server.running_ahead():
        culprit.send("last")
        culprit.socket.recv(1)
        for other in others:
            other.ask("later")
    event = server.divergence()
    expect_blamed(event, culprit, "last")
    expect("later" not in [text for _, text in inputs_of(event)], "a later input is shown")


def test_victim_is_not_blamed():
    server = Server("loop")
    victim = server.connect().ask("mark")
    server.connect().send("tell")
    event = server.divergence()
    expect_in(victim.name, event["variants"][0]["descriptor"], "the descriptor")
    expect_nobody(event)


def in_batch(first, second):
    """The server reads both requests before it works on the first."""
    server = Server("batch")
    clients = [server.connect().ask() for _ in range(2)]
    clients[0].ask("mark")
    clients[0].send(first)
    clients[1].send(second)
    server.tell("go")
    return server.divergence(), clients


def test_client_in_batch():
    event, clients = in_batch("leak", "hello")
    expect_blamed(event, clients[0], "leak")
    event, clients = in_batch("hijack", "hello")
    expect_nobody(event)
    expect_equal(inputs_of(event)[-2:], [(clients[0].name, "hijack"), (clients[1].name, "hello")],
                 "the last inputs")


def test_back_end_is_no_client():
    """Nor is what it sends an input."""
    with socket.create_server(("127.0.0.1", 0)) as back_end:
        back_end.settimeout(PATIENCE)
        server = Server("loop")
        client, request = server.connect(), f"fetch {back_end.getsockname()[1]}"
        client.send(request)
        back_end.accept()[0].sendall(b"hijack")
        event = server.divergence()
    expect_blamed(event, client, request)
    expect_equal(len(event["inputs"]), 1, "the number of inputs")


def test_listed_back_end_is_no_client():
    """The first connect patches the site, so the monitor does not see the second."""
    with (socket.create_server(("127.0.0.1", 0)) as other,
          socket.create_server(("127.0.0.1", 0)) as listed):
        server = Server("loop", "--set", f"network.peers=127.0.0.1:{listed.getsockname()[1]}")
        for back_end, answer in (other, b"hello"), (listed, b"hijack"):
            back_end.settimeout(PATIENCE)
            client, request = server.connect(), f"fetch {back_end.getsockname()[1]}"
            client.send(request)
            back_end.accept()[0].sendall(answer)
        event = server.divergence()
    expect_blamed(event, client, request)


def test_inputs_bounded():
    request = "hijack password=swordfish\r\n" + "x" * 3000
    for setting, kept in ("excerpt", 512), ("full", len(request)), ("none", None):
        server = Server("loop", "--set", f"log.data={setting}")
        client = server.connect()
        client.send(request)
        wanted = {"client": client.name, "size": len(request)}
        if kept:
            wanted["hex"] = request[:kept].encode().hex()
        expect_equal(server.divergence()["inputs"], [wanted], f"the inputs with {setting}")


def test_inputs_shown():
    server, event = attack("loop", "hijack password=swordfish\r\n")
    for part in (f"client      {event['client']}\n", "hijack password=swordfish\\r\\n\n",
                 "68 69 6a 61 63 6b 20 70  61"):
        expect_in(part, server.show(), "the report")
    redacted = dmvx_log("export", "--redact", server.log)
    for secret in "127.0.0.1", "swordfish", b"sword".hex(), "client", "inputs":
        expect(secret not in redacted, f"{secret} is in the redacted copy")


if __name__ == "__main__":
    main(globals())
