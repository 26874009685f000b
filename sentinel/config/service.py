"""Settings of the daemon as a whole."""

from typing import Annotated, Literal
from urllib.parse import unquote, urlsplit

import msgspec

from sentinel.config.base import Count, Positive, Section
from sentinel.config.cluster import ClusterSettings
from sentinel.config.notify import NotifySettings
from sentinel.config.stream import StreamSettings

DEFAULT_PORTS = {"mqtt": 1883, "mqtts": 8883, "ws": 80, "wss": 443}
_OTHER_SCHEMES = {"tcp": "mqtt", "ssl": "mqtts", "tls": "mqtts"}


class Address(Section, frozen=True):
    """Where a broker is. It holds no secret, so it may be shown."""

    scheme: str
    host: str
    port: int
    path: str = ""

    @property
    def tls(self) -> bool:
        return self.scheme in ("mqtts", "wss")

    @property
    def websockets(self) -> bool:
        return self.scheme in ("ws", "wss")

    def __str__(self) -> str:
        host = f"[{self.host}]" if ":" in self.host else self.host
        return f"{self.scheme}://{host}:{self.port}{self.path.partition('?')[0]}"


class BrokerSettings(Section, frozen=True):
    url: str = "mqtt://localhost:1883"
    username: str = ""
    password: str = ""
    password_file: str = ""
    # Empty means an id that is made once and kept in the state folder.
    client_id: str = ""
    protocol: Literal["auto", "5", "3.1.1"] = "auto"
    # 0 gives up every guarantee against loss.
    qos: Literal[0, 1] = 1
    ca_file: str = ""
    cert_file: str = ""
    key_file: str = ""
    verify: bool = True
    keepalive_seconds: Annotated[int, msgspec.Meta(ge=1, le=65535)] = 15
    # How long the broker queues messages for a daemon that is away.
    session_expiry_days: Annotated[float, msgspec.Meta(gt=0, le=36500)] = 7.0

    def __repr__(self) -> str:
        return "BrokerSettings(...)"

    @property
    def address(self) -> Address:
        """Raises `ValueError`, in words that repeat no part of the URL that could be a secret."""
        try:
            parts = urlsplit(self._full_url)
            port = parts.port
        except ValueError:
            raise ValueError(
                "its port is not a number up to 65535, or its password needs %-escapes"
            ) from None
        scheme = _OTHER_SCHEMES.get(parts.scheme, parts.scheme)
        if scheme not in DEFAULT_PORTS:
            raise ValueError("it must begin with mqtt://, mqtts://, ws:// or wss://")
        if "@" in parts.path + parts.query + parts.fragment:
            raise ValueError("its password needs %-escapes")
        if not parts.hostname or port == 0:
            raise ValueError("it names no host and port")
        path = (parts.path or "/mqtt") + (f"?{parts.query}" if parts.query else "")
        return Address(scheme, parts.hostname, port or DEFAULT_PORTS[scheme], path * scheme.startswith("ws"))

    @property
    def session_expiry_seconds(self) -> int:
        return max(1, round(self.session_expiry_days * 86400))

    @property
    def credentials(self) -> tuple[str, str]:
        """The user and password, from their own settings or else from the URL."""
        parts = urlsplit(self._full_url)
        return self.username or unquote(parts.username or ""), self.password or unquote(parts.password or "")

    @property
    def _full_url(self) -> str:
        return self.url.strip() if "://" in self.url else f"mqtt://{self.url.strip()}"


class PublishSettings(Section, frozen=True):
    # Off for a broker on which the daemon may only read. No last will is set either.
    enabled: bool = True
    prefix: str = "sentinel"
    # Republish every reading that is not bad.
    purify: bool = False
    # Republish as `purify` does, with an estimate in place of each bad reading that has one.
    corrected: bool = False
    # Answer each item and rating. Off answers only queries, and records that carry an id.
    answer_all: bool = True
    home_assistant: bool = False
    home_assistant_prefix: str = "homeassistant"

    @property
    def republishes(self) -> bool:
        return self.purify or self.corrected


class LogSettings(Section, frozen=True):
    level: Literal["debug", "info", "warning", "error"] = "info"
    # `auto` is text on a terminal, and JSON anywhere else.
    format: Literal["auto", "text", "json"] = "auto"


class LimitSettings(Section, frozen=True):
    # Messages a second from one source, on average over ten minutes.
    max_rate: Positive = 1000.0
    # Messages received and not yet journaled, beyond which those of QoS 0 are dropped.
    max_waiting: Count = 100_000
    # Half of it may await judging. Beyond that, messages wait at the broker.
    max_journal_megabytes: Positive = 256.0
    # Series of `sentinel_source_flagged`, for each stream.
    max_flagged_series: Count = 1000


class HistorySettings(Section, frozen=True):
    # Of the readings and transitions that the status page shows. 0 keeps none.
    max_megabytes: Annotated[float, msgspec.Meta(ge=0, le=1e6)] = 500.0
    days: Annotated[float, msgspec.Meta(gt=0, le=36500)] = 90.0


class Settings(Section, frozen=True):
    listen: str = "127.0.0.1:8470"
    # Empty means sentinel/ in the user's state folder.
    state: str = ""
    # The longest time between snapshots. A busy daemon takes them sooner.
    snapshot_seconds: Positive = 600.0
    broker: BrokerSettings = BrokerSettings()
    publish: PublishSettings = PublishSettings()
    notify: NotifySettings = NotifySettings()
    log: LogSettings = LogSettings()
    limits: LimitSettings = LimitSettings()
    cluster: ClusterSettings = ClusterSettings()
    history: HistorySettings = HistorySettings()
    streams: tuple[StreamSettings, ...] = ()

    @property
    def listen_address(self) -> tuple[str, int]:
        """Raises `ValueError`. A port alone means loopback, so that no slip opens the daemon to others."""
        host, _, port = self.listen.strip().rpartition(":")
        if not (port.isdecimal() and int(port) <= 65535) or "/" in host:
            raise ValueError("write it as HOST:PORT, such as 127.0.0.1:8470")
        return host.strip("[]") or "127.0.0.1", int(port)

    def own_url(self, hostname: str) -> str:
        """Where others find the HTTP server, on a machine of that name."""
        host, port = self.listen_address
        host = hostname if host in ("0.0.0.0", "::") else f"[{host}]" if ":" in host else host
        return f"http://{host}:{port}"
