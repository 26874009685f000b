"""The producers whose own naming wins over the native rules, one in each module.

A module has a `TOPIC` and a `read` that takes its match, or `claims` and `read_content`, or both.
`claims` may look at an object's keys but not at its values, since the answer is cached by keys.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

from sentinel.formats.producers import (
    chirpstack,
    esphome,
    homie,
    influx,
    openmqttgateway,
    rtl_433,
    senml,
    shelly_gen1,
    shelly_gen2,
    sparkplug,
    tasmota,
    things_stack,
    zigbee2mqtt,
)
from sentinel.formats.report import Reader, Report

# The more exact a producer's topics, the earlier it comes.
_BY_TOPIC = (
    *(sparkplug, things_stack, chirpstack, openmqttgateway, rtl_433, homie),
    *(shelly_gen2, shelly_gen1, zigbee2mqtt, tasmota, esphome),
)
_BY_CONTENT = (things_stack, chirpstack, rtl_433, zigbee2mqtt, shelly_gen2, openmqttgateway, senml, influx)


def by_topic(topic: str) -> tuple[str, Reader] | None:
    for producer in _BY_TOPIC:
        if found := producer.TOPIC.fullmatch(topic):
            return producer.__name__.rpartition(".")[2], partial(producer.read, found)
    return None


def by_content(content: Any) -> tuple[str, Callable[[Any, Report], None]] | None:
    for producer in _BY_CONTENT:
        if producer.claims(content):
            return producer.__name__.rpartition(".")[2], producer.read_content
    return None
