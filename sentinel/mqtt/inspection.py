"""Messages explained one by one, from a capture or a live broker, with nothing judged or published."""

import asyncio
import contextlib
import secrets
import time
from collections.abc import Callable
from typing import Any

from sentinel.config.service import BrokerSettings, Settings
from sentinel.config.stream import StreamSettings
from sentinel.formats import reasons
from sentinel.formats.decoder import Decoder
from sentinel.formats.explanation import explanation
from sentinel.formats.report import Context, Report
from sentinel.formats.topics import Router, subscriptions_for
from sentinel.mqtt import causes
from sentinel.mqtt.copies import Copies
from sentinel.records import Message

# Messages that may wait for a slow terminal. Later ones are dropped.
_MOST_WAITING = 100_000


class Inspector:
    """Gives each message to the decoder that the daemon would give it to."""

    def __init__(self, settings: Settings) -> None:
        self._prefix = settings.publish.prefix
        self._router = Router({stream.topic: stream.key for stream in settings.streams}, self._prefix)
        self._decoders = {stream.key: Decoder(stream, self._prefix) for stream in settings.streams}
        self._context = Context(StreamSettings())

    def explain(self, message: Message) -> dict[str, Any]:
        if stream := self._router.stream_of(message.topic):
            return explanation(self._decoders[stream].explain(message))
        if message.topic.startswith(f"{self._prefix}/"):
            return self._unread(message, reasons.OWN, "Sentinel published it")
        return self._unread(message, reasons.EXCLUDED, "no stream's topic filter matches it")

    def unreadable(self, why: str) -> dict[str, Any]:
        return self._unread(Message("", b"", 0), reasons.MALFORMED, why)

    def _unread(self, message: Message, reason: str, why: str) -> dict[str, Any]:
        report = Report(message, self._context)
        report.note(reason, why)
        return explanation(report)


def watch(
    settings: Settings, show: Callable[[Message], None], say: Callable[[str], None], count: int | None
) -> None:
    """Listen until `count` messages have come, or Ctrl-C. Raises `BrokerError` and `SettingsError`."""
    with contextlib.suppress(KeyboardInterrupt):
        asyncio.run(_watch(settings, show, say, count))


async def _watch(
    settings: Settings, show: Callable[[Message], None], say: Callable[[str], None], count: int | None
) -> None:
    import aiomqtt

    broker = settings.broker
    filters = subscriptions_for(stream.topic for stream in settings.streams)
    try:
        async with _client(broker) as client:
            answers = await client.subscribe([(each, 0) for each in filters])
            for topic_filter, answer in zip(filters, answers, strict=False):
                if answer.is_failure:
                    raise causes.BrokerError(
                        f"{broker.address} refused the subscription to {topic_filter}: see its ACL"
                    )
            say(f"Listening to {', '.join(filters)} on {broker.address}. Ctrl-C ends it.")
            shown, copies = 0, Copies(filters)
            async for each in client.messages:
                message = Message(each.topic.value, bytes(each.payload), time.time_ns(), each.retain)
                if not message.retain and copies.is_copy(message.topic, message.payload, message.arrived_ns):
                    continue
                show(message)
                if (shown := shown + 1) == count:
                    return
    except aiomqtt.MqttError as error:
        reason: Any = getattr(error, "rc", None)
        if hasattr(reason, "is_failure"):
            raise causes.refusal(broker, reason) from None
        # aiomqtt keeps only the words of a socket's error, and leaves the error itself as the context.
        below = error.__context__ if isinstance(error.__context__, OSError) else error
        raise causes.failure(broker, below) from None


def _client(broker: BrokerSettings) -> Any:
    import aiomqtt

    address, user = broker.address, broker.credentials[0]
    return aiomqtt.Client(
        address.host,
        address.port,
        username=user or None,
        password=causes.password(broker) or None,
        # Never the daemon's id, whose session this would take over.
        identifier=f"sentinel-decode-{secrets.token_hex(3)}",
        protocol=aiomqtt.ProtocolVersion.V5 if broker.protocol == "5" else aiomqtt.ProtocolVersion.V311,
        transport="websockets" if address.websockets else "tcp",
        websocket_path=address.path or None,
        tls_context=causes.tls_context(broker),
        max_queued_incoming_messages=_MOST_WAITING,
    )
