"""A TCP proxy on the loopback interface, between the agent and one server, that fails as networks and balancers do."""

import collections
import contextlib
import socket
import threading

from harness.servers import Server

UP, DOWN = "to the server", "to the agent"


def hang_up(end: socket.socket) -> None:
    with contextlib.suppress(OSError):
        end.shutdown(socket.SHUT_RDWR)


class Link:
    def __init__(self, agent: socket.socket, server: socket.socket) -> None:
        self.agent, self.server = agent, server
        self.swallows: set[str] = set()
        self.loses_reply = False


class Proxy:
    def __init__(self, server: Server) -> None:
        self.server = server  # For new connections.
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.port = self.listener.getsockname()[1]
        self.links: list[Link] = []
        self.stranded: list[Link] = []  # The agent has left, and the server has not been told.
        self.swallows_new = False
        self.bytes_to_cut: int | None = None
        self.cut_strands = False
        self.fatal_word: bytes | None = None
        self.packets: collections.deque[int] = collections.deque(maxlen=10000)  # Their sizes.
        self.lock = threading.Lock()
        threading.Thread(target=self.accept, daemon=True).start()

    def url(self, database: str = "") -> str:
        url = self.server.url(database).replace("jdbc:mariadb:", "jdbc:mysql:")
        return url.replace(f":{self.server.port}/", f":{self.port}/")

    def cut_after(self, count: int, strand: bool) -> None:
        """Ends the connection that carries that byte. With `strand`, only the agent learns of it."""
        self.bytes_to_cut, self.cut_strands = count, strand

    def lose_reply_to(self, word: bytes) -> None:
        self.fatal_word = word

    def is_armed(self) -> bool:
        return self.bytes_to_cut is not None or self.fatal_word is not None

    def swallow(self, *directions: str) -> None:
        """The open connections take bytes and answer keepalives for ever, but pass on nothing, not even their end."""
        for link in list(self.links):
            link.swallows.update(directions)

    def switch_to(self, server: Server) -> None:
        self.server = server
        for link in self.links + self.stranded:
            hang_up(link.agent)
            hang_up(link.server)

    def close(self) -> None:
        hang_up(self.listener)
        self.listener.close()
        self.switch_to(self.server)
        self.free_stranded(0)

    def free_stranded(self, keep: int) -> None:
        while len(self.stranded) > keep:
            self.stranded.pop(0).server.close()

    def accept(self) -> None:
        with contextlib.suppress(OSError):
            while True:
                threading.Thread(target=self.serve, args=[self.listener.accept()[0]], daemon=True).start()

    def serve(self, agent: socket.socket) -> None:
        with agent, contextlib.suppress(OSError):
            link = Link(agent, socket.create_connection(("127.0.0.1", self.server.port)))
            link.swallows = {UP, DOWN} if self.swallows_new else set()
            for end in agent, link.server:
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            self.links.append(link)
            threading.Thread(target=self.carry, args=[link, DOWN], daemon=True).start()
            self.carry(link, UP)
            self.links.remove(link)
            if UP in link.swallows:
                self.stranded.append(link)
                self.free_stranded(keep=50)
            else:
                link.server.close()

    def carry(self, link: Link, direction: str) -> None:
        source, sink = (link.agent, link.server) if direction == UP else (link.server, link.agent)
        with contextlib.suppress(OSError):
            while data := source.recv(1 << 16):
                if direction in link.swallows:
                    continue
                passed = self.passes(link, direction, data)
                sink.sendall(data[:passed])
                if passed < len(data):
                    hang_up(link.agent)
        if direction not in link.swallows:
            hang_up(sink)

    def passes(self, link: Link, direction: str, data: bytes) -> int:
        """How many of these bytes, before the connection is cut."""
        with self.lock:
            self.packets.append(len(data))
            if direction == DOWN and link.loses_reply:
                return 0
            if direction == UP and self.fatal_word and self.fatal_word in data:
                link.loses_reply, self.fatal_word = True, None
            if self.bytes_to_cut is None:
                return len(data)
            if self.bytes_to_cut >= len(data):
                self.bytes_to_cut -= len(data)
                return len(data)
            passed, self.bytes_to_cut = self.bytes_to_cut, None
            link.swallows = {UP, DOWN} if self.cut_strands else {DOWN}
            return passed
