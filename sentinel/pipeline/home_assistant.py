"""Home Assistant's MQTT discovery: a `problem` entity for a source, which reads its retained state."""

import hashlib

import msgspec

from sentinel.config.service import PublishSettings

# A suspect is not yet a finding, and a muted source is one that its owner knows of.
# An empty payload is a forgotten source, whose entity is about to go. Home Assistant shows `None` as unknown.
_PROBLEM = (
    "{% set source = value_json if value_json is defined else {} %}"
    "{{ 'OFF' if source.get('muted')"
    " else 'ON' if source.get('state') in ('quarantined', 'silent')"
    " else 'OFF' if source.get('checked', true) else 'None' }}"
)
# Home Assistant drops an attribute that is called `state`.
_EVIDENCE = "{{ (dict(value_json, trust=value_json.state) if value_json is defined else {}) | tojson }}"


def _identifier(*names: str) -> str:
    """Home Assistant takes only letters, digits, - and _ here, and two sources must never share one."""
    return "sentinel_" + hashlib.sha256(msgspec.json.encode(names)).hexdigest()[:20]


def discovery_topic(settings: PublishSettings, stream: str, fleet: str, source: str) -> str:
    entity = _identifier(settings.prefix, stream, fleet, source)
    return f"{settings.home_assistant_prefix}/binary_sensor/{entity}/config"


def discovery(settings: PublishSettings, stream: str, fleet: str, source: str, state_topic: str) -> bytes:
    """Names go only into fields that Home Assistant never reads as templates."""
    return msgspec.json.encode(
        {
            "name": f"{fleet} problem",
            "unique_id": _identifier(settings.prefix, stream, fleet, source),
            "device_class": "problem",
            "state_topic": state_topic,
            "value_template": _PROBLEM,
            "json_attributes_topic": state_topic,
            "json_attributes_template": _EVIDENCE,
            "availability_topic": f"{settings.prefix}/status",
            "device": {
                "identifiers": [_identifier(settings.prefix, stream, source)],
                "name": source,
                "manufacturer": "Sentinel",
                "model": f"Source of {stream}",
            },
            "origin": {"name": "Sentinel"},
        }
    )
