"""Debian's Firefox, driven over WebDriver BiDi. Playwright drives only its own build."""

import json
import os
import subprocess

import psutil
from websockets.sync.client import connect

from tests.support.environment import free_port, program
from tests.support.waiting import wait_for

ENTER = "\ue007"
# Whatever Firefox itself would fetch goes to a proxy that is not there. Loopback is never sent to a proxy.
_PREFERENCES = {
    "network.proxy.type": 1,
    "network.proxy.failover_direct": False,
    "network.proxy.allow_bypass": False,
    **{f"network.proxy.{scheme}": "127.0.0.1" for scheme in ("http", "ssl")},
}


class Firefox:
    """Use it in a `with`. `errors` holds what scripts have raised or logged as errors."""

    def __init__(self, folder):
        self._profile, self._sent, self.errors = folder / "firefox", 0, []

    def __enter__(self):
        command, port, nobody = program("firefox-esr"), free_port(), free_port()
        preferences = _PREFERENCES | {f"network.proxy.{scheme}_port": nobody for scheme in ("http", "ssl")}
        self._profile.mkdir()
        lines = (
            f"user_pref({json.dumps(name)}, {json.dumps(value)});" for name, value in preferences.items()
        )
        (self._profile / "user.js").write_text("\n".join(lines))
        log = self._profile / "log.txt"
        with log.open("w") as output:
            self._process = psutil.Popen(
                [command, "--headless", f"--profile={self._profile}", f"--remote-debugging-port={port}"],
                env=os.environ | {"HOME": str(self._profile), "TZ": "UTC"},
                stdout=output,
                stderr=subprocess.STDOUT,
            )
        try:
            wait_for(lambda: "BiDi listening" in log.read_text(), log.read_text)
            self._socket = connect(f"ws://127.0.0.1:{port}/session", proxy=None, open_timeout=120).__enter__()
            self._ask("session.new", capabilities={})
            self._context = self._ask("browsingContext.create", type="tab")["context"]
            self._ask("session.subscribe", events=["log.entryAdded"], contexts=[self._context])
        except BaseException:
            self._stop()
            raise
        return self

    def __exit__(self, *_):
        self._socket.close()
        self._stop()

    def visit(self, url):
        self._ask("browsingContext.navigate", context=self._context, url=url, wait="complete")

    def back(self):
        self._ask("browsingContext.traverseHistory", context=self._context, delta=-1)

    def evaluate(self, expression):
        target = {"context": self._context}
        answer = self._ask("script.evaluate", expression=expression, target=target, awaitPromise=True)
        assert answer["type"] == "success", answer
        return answer["result"]

    def text(self, selector):
        return self.evaluate(f"document.querySelector({json.dumps(selector)})?.textContent ?? ''")["value"]

    def wait_for_text(self, selector, text):
        wait_for(lambda: text in self.text(selector), lambda: f"{text!r} in {self.text(selector)!r}")

    def click(self, selector):
        element = self.evaluate(f"document.querySelector({json.dumps(selector)})")
        self.evaluate(f"document.querySelector({json.dumps(selector)}).scrollIntoView({{block: 'center'}})")
        origin = {"type": "element", "element": {"sharedId": element["sharedId"]}}
        presses = [{"type": kind, "button": 0} for kind in ("pointerDown", "pointerUp")]
        self._perform("pointer", [{"type": "pointerMove", "x": 0, "y": 0, "origin": origin}, *presses])

    def type(self, keys):
        self._perform("key", [{"type": kind, "value": key} for key in keys for kind in ("keyDown", "keyUp")])

    def _perform(self, device, actions):
        source = {"type": device, "id": device, "actions": actions}
        self._ask("input.performActions", context=self._context, actions=[source])

    def _ask(self, method, **params):
        self._sent += 1
        self._socket.send(json.dumps({"id": self._sent, "method": method, "params": params}))
        while (message := json.loads(self._socket.recv(120))).get("id") != self._sent:
            if message["params"].get("level") == "error":
                self.errors.append(message["params"]["text"])
        assert message["type"] == "success", message
        return message["result"]

    def _stop(self):
        # Its other processes end when this one does.
        self._process.kill()
        self._process.wait()
