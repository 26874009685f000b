"""The producers whose own naming wins over the native rules, one in each module or in a row of `mapped`.

A module has a `TOPIC` and a `read` that takes its match, or `claims` and `read_content`, or both.
`claims` may look at an object's keys, and inside its lists and objects. It must not look at other
values, since the answer for a flat object is cached by keys.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

from sentinel.formats.producers import (
    chirpstack,
    esphome,
    home_assistant,
    homie,
    influx,
    mapped,
    openmqttgateway,
    rtl_433,
    ruuvi,
    senml,
    shelly_gen1,
    shelly_gen2,
    sparkplug,
    tasmota,
    things_stack,
    zigbee2mqtt,
    zwave,
)
from sentinel.formats.report import Reader, Report

# The more exact a producer's topics, the earlier it comes.
_BY_TOPIC = (
    *(sparkplug, things_stack, chirpstack, openmqttgateway, rtl_433, homie, ruuvi, zwave),
    *(shelly_gen2, shelly_gen1, zigbee2mqtt, tasmota, esphome, home_assistant),
)
_BY_CONTENT = (
    *(things_stack, chirpstack, rtl_433, zigbee2mqtt, shelly_gen2, openmqttgateway, ruuvi, senml, influx),
)


def by_topic(topic: str) -> tuple[str, Reader] | None:
    for producer in _BY_TOPIC:
        if found := producer.TOPIC.fullmatch(topic):
            return producer.__name__.rpartition(".")[2], partial(producer.read, found)
    if row := mapped.by_topic(topic):
        return row.producer, lambda report: row.read(report.content(), report)
    return None


def by_content(content: Any, topic: str = "") -> tuple[str, Callable[[Any, Report], None]] | None:
    for producer in _BY_CONTENT:
        if producer.claims(content):
            return producer.__name__.rpartition(".")[2], producer.read_content
    row = mapped.by_content(content, topic)
    return (row.producer, row.read) if row else None
