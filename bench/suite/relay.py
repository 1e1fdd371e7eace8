"""relay.py ADDRESS PORT TARGET_PORT MILLISECONDS: forwards TCP, late by that much each way."""

import contextlib
import queue
import socket
import sys
import threading
import time

CHUNK = 1 << 18
CHUNKS_IN_FLIGHT = 1024


def forward(source: socket.socket, sink: socket.socket, delay: float) -> None:
    in_flight: queue.Queue[tuple[float, bytes]] = queue.Queue(CHUNKS_IN_FLIGHT)

    def receive() -> None:
        with contextlib.suppress(OSError):
            while data := source.recv(CHUNK):
                in_flight.put((time.monotonic() + delay, data))
        in_flight.put((0, b""))

    def deliver() -> None:
        with contextlib.suppress(OSError):
            for due, data in iter(in_flight.get, (0, b"")):
                time.sleep(max(0, due - time.monotonic()))
                sink.sendall(data)
            sink.shutdown(socket.SHUT_WR)

    sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    for job in receive, deliver:
        threading.Thread(target=job, daemon=True).start()


def relay(address: str, port: int, target_port: int, delay: float) -> None:
    listener = socket.create_server((address, port))
    while True:
        near, _ = listener.accept()
        far = socket.create_connection((address, target_port))
        forward(near, far, delay)
        forward(far, near, delay)


if __name__ == "__main__":
    relay(sys.argv[1], int(sys.argv[2]), int(sys.argv[3]), float(sys.argv[4]) / 1000)
