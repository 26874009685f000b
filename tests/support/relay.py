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
        threading.Thread(target=self._accept, daemon=True).start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for each in [self._server, *self._sockets]:
            with contextlib.suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)
            each.close()

    def cut(self, *, both_ways=True):
        """Swallow what the present connections carry to the server, and from it too. New ones work."""
        self._muted |= set(self._sockets if both_ways else self._sockets[::2])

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
                if source not in self._muted:
                    sink.sendall(data)
            if source not in self._muted:
                sink.shutdown(socket.SHUT_WR)
