"""A link with 20 ms to a round trip, in front of a server on the loopback interface."""

import contextlib
import queue
import socket
import threading
import time

from harness.proxy import hang_up

ONE_WAY = 0.010
PIECE, PIECES_IN_FLIGHT = 1 << 16, 96  # About the largest window that Linux opens by default.


def delay(source: socket.socket, sink: socket.socket) -> None:
    flying: queue.Queue[tuple[float, bytes]] = queue.Queue(PIECES_IN_FLIGHT)

    def deliver() -> None:
        while (piece := flying.get())[1]:
            time.sleep(max(0, piece[0] - time.monotonic()))
            with contextlib.suppress(OSError):
                sink.sendall(piece[1])
        hang_up(sink)

    (courier := threading.Thread(target=deliver, daemon=True)).start()
    with contextlib.suppress(OSError):
        while data := source.recv(PIECE):
            flying.put((time.monotonic() + ONE_WAY, data))
    flying.put((0, b""))
    courier.join()


def serve(client: socket.socket, port: int) -> None:
    with client, socket.create_connection(("127.0.0.1", port)) as server:
        for end in client, server:
            end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        (back := threading.Thread(target=delay, args=[server, client], daemon=True)).start()
        delay(client, server)
        back.join()


def far_port(port: int) -> int:
    """A port that leads to this one, for as long as the process lasts."""
    listener = socket.create_server(("127.0.0.1", 0))

    def accept() -> None:
        while True:
            threading.Thread(target=serve, args=[listener.accept()[0], port], daemon=True).start()

    threading.Thread(target=accept, daemon=True).start()
    return int(listener.getsockname()[1])
