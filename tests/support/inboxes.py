"""Real HTTP and SMTP servers on loopback, which keep the notifications that they are sent."""

import email
import email.policy
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from aiosmtpd.controller import Controller

from tests.support.environment import free_port

SECRET = "s3cret"


class Webhook:
    """Use it in a `with`. It keeps a request only while `status` is 200, and answers only while `awake`."""

    def __init__(self, status=200):
        self.status, self.port = status, free_port()
        self.url = f"json://{SECRET}:{SECRET}@127.0.0.1:{self.port}/{SECRET}?+X-Token={SECRET}"
        self.received, self.attempts = [], 0
        self.most_bytes = 1 << 20
        self.awake = threading.Event()
        self.awake.set()

    def __enter__(self):
        webhook = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                body, status = self.rfile.read(int(self.headers["Content-Length"])), webhook.status
                status = 413 if len(body) > webhook.most_bytes else status
                webhook.attempts += 1
                webhook.awake.wait()
                if status == 200:
                    webhook.received.append(json.loads(body))
                # Services often repeat the request in their answer.
                self.send_response(status, self.path)
                self.end_headers()
                self.wfile.write(self.path.encode())

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", self.port), Handler)
        threading.Thread(target=self._server.serve_forever, args=[0.02], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.awake.set()
        self._server.shutdown()
        self._server.server_close()

    @property
    def titles(self):
        return [each["title"] for each in self.received]


class Mailbox:
    """Use it in a `with`. It refuses mail for `nobody`."""

    def __init__(self):
        self.port, self.received = free_port(), []
        self.url = self.url_for("owner@home.test")
        self._controller = Controller(self, hostname="127.0.0.1", port=self.port, ready_timeout=60)

    def url_for(self, recipients):
        return f"mailto://127.0.0.1:{self.port}?from=sentinel@home.test&to={recipients}"

    def __enter__(self):
        self._controller.start()
        return self

    def __exit__(self, *_):
        self._controller.stop()

    async def handle_RCPT(self, server, session, envelope, address, options):
        if address.startswith("nobody@"):
            return "550 no such user"
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, server, session, envelope):
        self.received.append(email.message_from_bytes(envelope.content, policy=email.policy.default))
        return "250 OK"
