"""What a set of workers keeps in JetStream, under which names, and making it the first time."""

import asyncio
import contextlib
import secrets
from typing import Any

import msgspec
import structlog

from sentinel.config.mistakes import SettingsError
from sentinel.config.service import Settings
from sentinel.mqtt.session import client_id_of
from sentinel.records import HOUR_NS
from sentinel.storage.folder import Identity, StateError
from sentinel.storage.interface import Fenced
from sentinel.storage.nats.jetstream import NO_STREAM, JetStream, JetStreamError
from sentinel.storage.nats.objects import Objects
from sentinel.storage.nats.subjects import refused_signs, token_of

log = structlog.get_logger()

FORMAT = 1
_NAME_IN_USE, _NO_PEERS, _NOT_CLUSTERED = 10058, 10005, 10074
_PEER_ATTEMPTS = 30


class Namespace:
    def __init__(self, jet: JetStream, settings: Settings) -> None:
        name = settings.cluster.name
        self.jet = jet
        self.settings = settings
        self.journal = f"{name}-relayed"
        self.commits = f"{name}-commits"
        self.leases = f"KV_{name}-leases"
        self.objects = Objects(jet, f"{name}-snapshots")
        version = jet.client.connected_server_version
        self.refused_signs = refused_signs((version.major, version.minor))
        # Known after `open`.
        self.instance = ""

    def key(self, *tokens: str) -> str:
        return ".".join([f"$KV.{self.settings.cluster.name}-leases", *tokens])

    def subject(self, purpose: str, stream: str | None = None) -> str:
        """With no stream, it matches all."""
        return (
            f"_SENTINEL.{self.settings.cluster.name}.{purpose}.{'*' if stream is None else token_of(stream)}"
        )

    @property
    def client_id(self) -> str:
        """The single daemon's, so that a state that is moved in brings its session at the broker."""
        return client_id_of(self.settings, self.instance)

    async def open(self, instance: str = "") -> None:
        """Make what is missing. `instance` counts only the first time.

        Raises `SettingsError` or `StateError`.
        """
        cluster = self.settings.cluster
        if await self._config(captured := f"{cluster.name}-captured"):
            raise SettingsError(
                "these workers began with direct intake, which could lose messages and is gone: run the "
                f"earlier release until no stream is behind, stop it, and delete the NATS stream {captured}"
            )
        bucket = {"discard": "new", "allow_rollup_hdrs": True}
        await self._ensure(self.leases, [self.key(">")], max_msgs_per_subject=1, deny_delete=True, **bucket)
        await self._identify(instance or secrets.token_hex(6))
        snapshots = f"{cluster.name}-snapshots"
        await self._ensure(f"OBJ_{snapshots}", [f"$O.{snapshots}.C.>", f"$O.{snapshots}.M.>"], **bucket)
        await self._ensure(self.commits, [self.subject("commits")])
        limits = {
            "max_age": int(cluster.retention_hours * HOUR_NS),
            "max_bytes": int(cluster.retention_megabytes * 1e6),
        }
        subjects = [self.subject("relayed")]
        # The description tells it from a journal that is deleted and made again.
        config = await self._ensure(self.journal, subjects, description=secrets.token_hex(6), **limits)
        wanted = config | limits
        wanted["duplicate_window"] = min(config["duplicate_window"], limits["max_age"])
        if wanted != config:
            await self._configure("UPDATE", wanted)
            log.info("journal_changed", **limits)

    async def _identify(self, instance: str) -> None:
        key = self.key("identity")
        while (stored := await self.jet.last(self.leases, key)) is None:
            with contextlib.suppress(Fenced):
                await self.jet.swap(self.leases, key, msgspec.json.encode(Identity(FORMAT, instance)), 0)
        identity = msgspec.json.decode(stored.data, type=Identity)
        if identity.format > FORMAT:
            raise StateError(f"a newer release wrote {self.leases}: upgrade, or use another cluster.name")
        self.instance = identity.instance

    async def _config(self, stream: str) -> dict[str, Any] | None:
        try:
            config: dict[str, Any] = (await self.jet.info(stream))["config"]
        except JetStreamError as error:
            if error.code == NO_STREAM:
                return None
            raise SettingsError(f"cannot use JetStream: {error}; turn it on for this account") from None
        return config

    async def _ensure(self, stream: str, subjects: list[str], **options: Any) -> dict[str, Any]:
        while (config := await self._config(stream)) is None:
            replicas = self.settings.cluster.replicas or 3
            wanted = {"name": stream, "subjects": subjects, "storage": "file", "num_replicas": replicas}
            await self._configure("CREATE", wanted | options)
        return config

    async def _configure(self, verb: str, config: dict[str, Any]) -> None:
        for attempt in range(_PEER_ATTEMPTS, -1, -1):
            try:
                await self.jet.call(f"STREAM.{verb}.{config['name']}", config)
            except JetStreamError as error:
                # Servers that start together with the workers take a moment to find each other.
                if error.code == _NO_PEERS and attempt:
                    await asyncio.sleep(1)
                    continue
                # JetStream has no request that tells of a lone server, so this refusal is the sign.
                if error.code == _NOT_CLUSTERED and not self.settings.cluster.replicas:
                    config = config | {"num_replicas": 1}
                    continue
                # Another worker may have made it just now, or the answer to an earlier attempt was lost.
                if verb == "UPDATE" or not (error.code == _NAME_IN_USE or await self._config(config["name"])):
                    fix = "check cluster.replicas, cluster.retention_megabytes, and other streams' subjects"
                    raise SettingsError(
                        f"JetStream refused the stream {config['name']} ({error}): {fix}"
                    ) from None
            return
