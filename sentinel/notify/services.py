"""The services that messages go to. This is the only file that uses Apprise, or sees a URL.

A URL is a secret from end to end: a token may stand for its host, its path or its query. So a service is
known by its kind alone, and nothing that a library says is ever repeated.
"""

import asyncio
import functools
import logging
import re
import threading
from collections import Counter
from concurrent.futures import Future
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from sentinel.config.mistakes import SettingsError
from sentinel.config.notify import NotifySettings
from sentinel.notify.wording import Notification

if TYPE_CHECKING:
    from apprise import Apprise, NotifyBase

# A service may have sent a message that it is slow to confirm, and each retry would then send a copy.
_ANSWER_SECONDS = 60.0
# Apprise's own command takes several URLs in one text. Read as one, the second would be sent to the first.
_BETWEEN_URLS = re.compile(r"[\s,]+(?=\w+://)")

REFUSED = "the service refused the message: check its path and recipient"
_CAUSES = {
    r"certificate|SSL|TLS": "TLS failed: check the service's certificate, and whether it uses TLS at all",
    r"(error|status)\W+40[13]\b|\(53[045],": "the service refused the password or token",
    r"(error|status)\W+429\b": "the service limits the rate of messages",
    r"(error|status)\W+4\d\d\b|\(55\d,": REFUSED,
    r"(error|status)\W+5\d\d\b": "the service has an error of its own",
    r"timed out": "the service does not answer",
    r"not known|name resolution|resolve": "the host's name is not found",
    r"Connection refused|unreachable|No route": "nothing can be reached at that host and port",
}


class Outcome(NamedTuple):
    """A URL may name several recipients. If only some take a message, it is `sent` and has a `problem`."""

    sent: bool
    problem: str | None = None


class Service:
    def __init__(self, name: str, apprise: "Apprise", plugin: "NotifyBase") -> None:
        self.name = name
        self._apprise = apprise
        # A plugin keeps state between messages, such as its service's rate limit.
        self._lock = threading.Lock()
        self._reached = False
        # Apprise tells of a recipient's success only here. To try again would send the others a copy.
        mark_delivered = plugin.mark_delivered

        def note_recipient(key: object, per_message: bool = False) -> None:
            self._reached |= not per_message
            mark_delivered(key, per_message)

        plugin.mark_delivered = note_recipient  # type: ignore[method-assign]

    def send(self, notification: Notification) -> Outcome:
        title, body, level = notification
        with self._lock:
            self._reached = False
            result = self._apprise.notify(body, title, level, body_format="text", log_level=logging.DEBUG)
            reached = self._reached
        if result:
            return Outcome(True)
        # Other lines repeat the message, whose words must not pass for a cause.
        logs = (each for each in result.logs() if each.level != "DEBUG" or "Exception" in each.message[:40])
        said = "\n".join(each.message for each in logs)
        causes = (cause for pattern, cause in _CAUSES.items() if re.search(pattern, said))
        return Outcome(reached, next(causes, "the service did not take the message"))

    async def send_in_thread(self, notification: Notification) -> Outcome:
        """In no pool, so that a service which hangs holds up neither another's turn nor the exit."""
        outcome: Future[Outcome] = Future()
        outcome.set_running_or_notify_cancel()

        def work() -> None:
            try:
                outcome.set_result(self.send(notification))
            except Exception as error:
                outcome.set_result(Outcome(False, f"Apprise raised {type(error).__name__}"))

        threading.Thread(target=work, name=f"notify {self.name}", daemon=True).start()
        return await asyncio.wrap_future(outcome)


@functools.cache
def services_of(settings: NotifySettings) -> list[Service]:
    """It sends nothing. Raises `SettingsError`, but only the first time: a worker's streams share them.

    Names do not depend on the rest of a URL, so messages that wait for a mistyped one go to the mended one.
    """
    if not settings.enabled:
        return []
    # It takes about a second.
    import apprise

    for library in ("apprise", "urllib3", "oauthlib", "requests_oauthlib"):
        logger = logging.getLogger(library)
        logger.propagate, logger.handlers = False, logger.handlers or [logging.NullHandler()]
    # The cause of a failure is told at this level only.
    logging.getLogger("apprise").setLevel(logging.DEBUG)
    # With no time limit of its own, Apprise sends in the caller's thread. Its sockets still time out.
    asset = apprise.AppriseAsset(
        app_id="Sentinel",
        app_desc="Sentinel",
        image_url_mask="",
        image_url_logo="",
        async_mode=False,
        service_timeout=0,
    )
    services, counts = [], Counter[str]()
    for url, place in _urls(settings).items():
        if (plugin := apprise.Apprise.instantiate(url, asset)) is None:
            fix = "see Apprise's documentation for its form, and %-escape any @, / or # in a password"
            raise SettingsError(f"{place} is not a URL that Apprise can use: {fix}")
        if "rto=" not in url:
            plugin.socket_read_timeout = max(plugin.socket_read_timeout, _ANSWER_SECONDS)
        kind = re.sub(r"\W", "", str(plugin.service_name)).lower()
        counts[kind] += 1
        name = kind if counts[kind] == 1 else f"{kind}-{counts[kind]}"
        services.append(Service(name, apprise.Apprise(plugin, asset), plugin))
    return services


def _urls(settings: NotifySettings) -> dict[str, str]:
    """Each one once, with where it stands."""
    given = (url for text in settings.urls for url in _BETWEEN_URLS.split(text.strip()))
    urls = {url: f"notification URL number {number}" for number, url in enumerate(given, 1)}
    if not settings.urls_file:
        return urls
    try:
        lines = Path(settings.urls_file).read_text(encoding="utf-8-sig").splitlines()
    except (OSError, UnicodeDecodeError) as error:
        cause = error.strerror if isinstance(error, OSError) else "it is not UTF-8 text"
        raise SettingsError(f"cannot read notify.urls_file: {cause}") from None
    for number, line in enumerate(lines, 1):
        for url in filter(None, _BETWEEN_URLS.split(re.sub(r"(^|\s)#.*", "", line).strip())):
            urls.setdefault(url, f"line {number} of {settings.urls_file}")
    if not urls:
        raise SettingsError(f"{settings.urls_file} holds no URL: write one on each line")
    return urls
