"""A TCP relay on loopback that can go dead without closing, as a cut cable does."""

import contextlib
import socket
import threading


class Relay:
    def __init__(self, target_port):
        self._target = ("127.0.0.1", target_port)
        self._server = socket.create_server(("127.0.0.1", 0))
        self.url = f"mqtt://127.0.0.1:{self._server.getsockname()[1]}"
        self._sockets = []
        self._muted = set()
        self._cuts = []
        threading.Thread(target=self._accept, daemon=True).start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for each in [self._server, *self._sockets]:
            with contextlib.suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)
            each.close()

    def cut_at(self, text, *, both_ways):
        """Once the server sends `text`, swallow what that connection carries to it, and from it too."""
        self._cuts.append((text, both_ways))

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                pair = self._server.accept()[0], socket.create_connection(self._target)
                self._sockets += pair
                for ends in (pair, pair[::-1]):
                    threading.Thread(target=self._carry, args=ends, daemon=True).start()

    def _carry(self, source, sink):
        with contextlib.suppress(OSError):
            while data := source.recv(65536):
                if self._cuts and source in self._sockets[1::2] and self._cuts[0][0] in data:
                    self._muted |= {sink, source} if self._cuts.pop()[1] else {sink}
                if source not in self._muted:
                    sink.sendall(data)
            if source not in self._muted:
                sink.shutdown(socket.SHUT_WR)
