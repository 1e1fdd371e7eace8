"""server-hello.py SOCKET COMMAND...: starts a TLS server and prints its answer to a ClientHello.

The ClientHello is kept in the working directory, so that every run sends the same one.
"""
import contextlib
import pathlib
import socket
import ssl
import subprocess
import sys
import time


def client_hello():
    kept = pathlib.Path("client-hello")
    if not kept.exists():
        sent = ssl.MemoryBIO()
        client = ssl.create_default_context().wrap_bio(ssl.MemoryBIO(), sent, False, "localhost")
        with contextlib.suppress(ssl.SSLWantReadError):
            client.do_handshake()
        kept.write_bytes(sent.read())
    return kept.read_bytes()


def exchange(path, server):
    with socket.socket(socket.AF_UNIX) as link:
        deadline = time.monotonic() + 20
        while link.connect_ex(path):
            if server.poll() is not None or time.monotonic() > deadline:
                sys.exit("the server did not start")
            time.sleep(0.02)
        link.settimeout(20)
        link.sendall(client_hello())
        answer = link.makefile("rb")
        header = answer.read(5)
        hello = answer.read(int.from_bytes(header[3:], "big"))
        assert (header[0], hello[0]) == (22, 2), "not a ServerHello"
        return hello


def main():
    pathlib.Path(sys.argv[1]).unlink(missing_ok=True)
    with subprocess.Popen(sys.argv[2:]) as server:
        try:
            print(exchange(sys.argv[1], server).hex())
        finally:
            server.kill()


main()
