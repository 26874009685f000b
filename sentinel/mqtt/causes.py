"""Why a connection failed, in one line with the fix. No line holds a secret."""

import socket
import ssl
from pathlib import Path

from paho.mqtt.reasoncodes import ReasonCode

from sentinel.config.mistakes import SettingsError
from sentinel.config.service import BrokerSettings
from sentinel.mqtt.websocket import NoWebsocket


class BrokerError(Exception):
    """`lasting` means that only a change of settings is likely to help."""

    def __init__(self, message: str, *, lasting: bool = False, try_older_protocol: bool = False) -> None:
        super().__init__(message)
        self.lasting = lasting
        self.try_older_protocol = try_older_protocol


def password(settings: BrokerSettings) -> str:
    if not settings.password_file:
        return settings.credentials[1]
    try:
        return Path(settings.password_file).read_text(encoding="utf-8-sig").rstrip("\r\n")
    except (OSError, UnicodeDecodeError) as error:
        cause = error.strerror if isinstance(error, OSError) else "it is not UTF-8 text"
        raise SettingsError(f"cannot read broker.password_file {settings.password_file}: {cause}") from None


def tls_context(settings: BrokerSettings) -> ssl.SSLContext | None:
    if not settings.address.tls:
        return None
    setting = f"broker.ca_file {settings.ca_file}"
    try:
        context = ssl.create_default_context(cafile=settings.ca_file or None)
        if settings.cert_file:
            setting = f"broker.cert_file {settings.cert_file} with its key"
            # An empty passphrase fails on an encrypted key, where none would wait at a prompt.
            context.load_cert_chain(settings.cert_file, settings.key_file or None, password="")
    except ssl.SSLError:
        raise SettingsError(f"cannot load {setting}: use PEM files that match, with no passphrase") from None
    except OSError as error:
        raise SettingsError(f"cannot read {setting}: {error.strerror}") from None
    if not settings.verify:
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    return context


def failure(settings: BrokerSettings, error: Exception) -> BrokerError:
    """For an error below MQTT."""
    address = settings.address
    if isinstance(error, ssl.SSLCertVerificationError):
        fix = "use the host name that it was issued for, and give its authority with --ca-file"
        cause = error.verify_message.rstrip(".")
        return BrokerError(f"the certificate of {address} is not trusted ({cause}): {fix}", lasting=True)
    if isinstance(error, socket.gaierror | UnicodeError):
        return BrokerError(f"cannot find the host {address.host}: check its spelling in --broker")
    if isinstance(error, ConnectionRefusedError):
        return BrokerError(f"{address} refused the connection: start the broker, or correct --broker")
    if isinstance(error, TimeoutError):
        return BrokerError(f"{address} does not answer: check --broker, and any firewall on the way")
    if isinstance(error, NoWebsocket):
        return BrokerError(f"{address} is no MQTT websocket: check the scheme, port and path in --broker")
    fix = (
        "check that the port speaks TLS, and --cert-file if it needs one" if address.tls else "check --broker"
    )
    cause = getattr(error, "reason", None) or str(error) or "it hung up"
    return BrokerError(f"cannot connect to {address} ({cause}): {fix}")


def hung_up(settings: BrokerSettings) -> BrokerError:
    """For a connection that ended before the broker had accepted or refused it."""
    address = settings.address
    fix = "if the port needs TLS or websockets, use mqtts:// or ws:// in --broker"
    if address.tls:
        fix = "if it needs a client certificate, set --cert-file and --key-file"
    return BrokerError(f"{address} did not answer as an MQTT broker: {fix}", try_older_protocol=True)


def refusal(settings: BrokerSettings, reason: ReasonCode) -> BrokerError:
    """For a CONNACK or a DISCONNECT."""
    address, user = settings.address, settings.credentials[0]
    if reason == "Unsupported protocol version":
        message = f'{address} does not speak this version of MQTT: set broker.protocol = "auto"'
        return BrokerError(message, lasting=settings.protocol != "auto", try_older_protocol=True)
    if reason in ("Bad user name or password", "Not authorized", "Banned"):
        who = f"the user {user!r} or its password" if user else "a client with no user and password"
        if user and not (settings.credentials[1] or settings.password_file):
            # Some brokers take an access token as the user's name.
            who = "a user with no password"
        fix = "check --username and SENTINEL_PASSWORD"
        return BrokerError(f"{address} refused {who} ({reason}): {fix}", lasting=True)
    if reason == "Client identifier not valid":
        return BrokerError(
            f"{address} refused the client id: set one that it allows with --client-id", lasting=True
        )
    if reason in ("Retain not supported", "QoS not supported"):
        return BrokerError(f"{address} refused the last will ({reason}): use --no-publish", lasting=True)
    if reason == "Session taken over":
        return BrokerError(f"another client of {address} took this one's id: give each its own --client-id")
    return BrokerError(f"{address} ended the connection ({reason}): see the broker's log")


def check_files(settings: BrokerSettings) -> None:
    """Raises `SettingsError` now for what would stop a connection later."""
    password(settings)
    tls_context(settings)
