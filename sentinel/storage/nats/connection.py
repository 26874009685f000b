"""Connecting to NATS, with credentials and TLS. No message holds a secret."""

import asyncio
import ssl
from importlib.util import find_spec
from pathlib import Path
from typing import Any
from urllib.parse import SplitResult, unquote, urlsplit

import structlog
from nats.aio.client import Client

from sentinel.config.cluster import ClusterSettings
from sentinel.config.mistakes import SettingsError
from sentinel.config.service import BrokerSettings
from sentinel.mqtt.causes import tls_context

log = structlog.get_logger()


def _parts(url: str) -> SplitResult:
    try:
        parts = urlsplit(url if "://" in url else f"nats://{url}")
        sound = parts.scheme in ("nats", "tls") and parts.hostname and parts.port != 0
    except ValueError:
        sound = False
    if not sound or parts.path.strip("/") or parts.query or parts.fragment:
        fix = "write nats://HOST:PORT or tls://HOST:PORT, with commas between servers"
        raise SettingsError(f"--nats (cluster.url) is wrong: {fix}, and %-escapes in a password")
    return parts


def _secret(setting: str, path: str) -> str:
    try:
        return Path(path).read_text(encoding="utf-8-sig").rstrip("\r\n")
    except (OSError, UnicodeDecodeError) as error:
        cause = error.strerror if isinstance(error, OSError) else "it is not UTF-8 text"
        raise SettingsError(f"cannot read cluster.{setting} {path}: {cause}") from None


def connection_options(settings: ClusterSettings) -> dict[str, Any]:
    """Raises `SettingsError`. Credentials in a URL are taken out of it, so `servers` may be shown."""
    urls = [_parts(url.strip()) for url in settings.url.split(",")]
    options: dict[str, Any] = {"servers": [f"{url.scheme}://{url.netloc.rpartition('@')[2]}" for url in urls]}
    user, password = unquote(urls[0].username or ""), unquote(urls[0].password or "")
    if settings.password_file:
        password = _secret("password_file", settings.password_file)
    else:
        password = settings.password or password
    if password and not (settings.username or user):
        raise SettingsError("a NATS password is set without a user: set --nats-username or cluster.username")
    if password:
        options |= {"user": settings.username or user, "password": password}
    elif settings.username:
        raise SettingsError("a NATS user is set without a password: set SENTINEL_CLUSTER_PASSWORD")
    elif settings.token_file or user:
        options["token"] = _secret("token_file", settings.token_file) if settings.token_file else user
    if settings.credentials_file:
        if "NKEY SEED" not in _secret("credentials_file", settings.credentials_file):
            raise SettingsError(f"cluster.credentials_file {settings.credentials_file} is not a .creds file")
        if find_spec("nkeys") is None:
            raise SettingsError("a .creds file needs nkeys: pip install 'sensor-sentinel[cluster]'")
        options["user_credentials"] = settings.credentials_file
    if settings.ca_file or settings.cert_file or any(url.scheme == "tls" for url in urls):
        files: dict[str, Any] = {
            name: getattr(settings, name) for name in ("ca_file", "cert_file", "key_file")
        }
        try:
            options["tls"] = tls_context(BrokerSettings("mqtts://localhost", **files))
        except SettingsError as error:
            raise SettingsError(str(error).replace("broker.", "cluster.", 1)) from None
    return options


def _lasting(error: Exception, servers: str) -> str | None:
    """The cause and the fix, if only a change of settings is likely to help."""
    if isinstance(error, ssl.SSLCertVerificationError):
        fix = "use the host name that it was issued for, and give its authority with --nats-ca-file"
        return f"the certificate of {servers} is not trusted ({error.verify_message.rstrip('.')}): {fix}"
    if "authorization" in str(error).lower():
        return f"{servers} refused the credentials: check --nats-username and SENTINEL_CLUSTER_PASSWORD"
    if "secure connection" in str(error).lower():
        return f"{servers} does not offer TLS: turn it on there, or use nats:// and no certificate"
    return None


async def connect(settings: ClusterSettings, client_name: str) -> Client:
    """Wait for a server, and reconnect for ever after. Raises `SettingsError`."""
    options = connection_options(settings)
    servers = ", ".join(options["servers"])
    client = Client()
    refusal: asyncio.Future[str] = asyncio.get_running_loop().create_future()
    reported: set[str] = set()

    async def on_error(error: Exception) -> None:
        if not connecting.done() and (cause := _lasting(error, servers)):
            if not refusal.done():
                refusal.set_result(cause)
        elif (cause := str(error) or type(error).__name__) not in reported and len(reported) < 20:
            reported.add(cause)
            log.error("nats_unavailable", servers=servers, cause=cause, retrying=True)

    async def on_connected() -> None:
        reported.clear()
        log.info("nats_connected", server=client.connected_url and client.connected_url.netloc)

    connecting = asyncio.create_task(
        client.connect(
            **options,
            name=client_name,
            error_cb=on_error,
            reconnected_cb=on_connected,
            max_reconnect_attempts=-1,
            reconnect_time_wait=0.3,  # type: ignore[arg-type]
            connect_timeout=3,
            # A server that vanishes without closing its sockets is left within 6 s.
            ping_interval=2,
            max_outstanding_pings=2,
        )
    )
    try:
        await asyncio.wait([connecting, refusal], return_when=asyncio.FIRST_COMPLETED)  # type: ignore[type-var]
        if refusal.done():
            raise SettingsError(refusal.result())
        connecting.result()
    finally:
        connecting.cancel()
    await on_connected()
    return client
