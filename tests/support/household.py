"""Honest devices of several producers, many of which release 0.1.0 read in another way.

`tests/runtime/fixtures/household-1.xz` is the state of a pipeline of that release, packed, after
`messages(0, UPGRADE_ROUND)`. It must never change, and so neither must these messages.
"""

import json
import math
import random

from sentinel.records import SECOND_NS, Message

START, ROUND_SECONDS, UPGRADE_ROUND = 1_800_000_000, 300, 400
# This one has read too high since before the upgrade, and the next is never heard after it.
LIAR, DEAD = "t0/BME280", "shed/s0"


def _round(number):
    chance, day = random.Random(number), math.sin(number * 2 * math.pi / 288)
    front = math.sin(number / 97) + math.sin(number / 41) / 3

    def read(level, swing, noise, digits=2):
        return round(level + swing + chance.gauss(0, noise), digits)

    for n in range(6):
        error = 9 * (n == 0 and number > 300)
        air = {
            "Temperature": read(68 + n / 2 + error, 7 * day, 0.15),
            "Pressure": read(757 + n / 3, 4 * front, 0.1),
        }
        yield f"tele/t{n}/SENSOR", {"BME280": air, "PressureUnit": "mmHg", "TempUnit": "F"}
        kilo = 1000 if n < 2 else 1
        watts = read(2000 + 20 * n, 900 * day, 15, 0)
        yield (
            f"roof/{n}",
            [{"bn": f"inverter{n}/", "n": "power", "u": "kW" if n < 2 else "W", "v": watts / kilo}],
        )
        yield (
            f"rack/{n}",
            {
                "voltage": f"{read(5000 + 9 * n, 60 * day, 3, 0)} mV"
                if n < 4
                else read(5, 0.06 * day, 0.003, 3)
            },
        )
        if n or number < UPGRADE_ROUND:
            yield f"shed/s{n}", {"humidity": read(50 + n, -9 * day, 0.3), "txPower": 4 + number % 2}
    for n in range(4):
        yield (
            f"zwave/node{n}/sensor_multilevel/endpoint_0/Air_temperature",
            {"value": read(20 + n / 4, 4 * day, 0.08)},
        )
        yield f"zwave/node{n}/meter/endpoint_0/value/65537", {"value": 100 * n + number / 10}
        yield f"ha/sensor/room{n}_temperature/state", read(21 - n / 4, 4 * day, 0.08)
        yield "rtl_433/pi/events", {"model": "Mast", "id": n, "wind_avg_km_h": read(20, 9 * front, 0.5)}
        yield f"plant/{n}/setpoint/co2", 800
        packet = {
            "from": n,
            "id": 4 * number + n,
            "type": "telemetry",
            "timestamp": START + number * ROUND_SECONDS,
        }
        yield (
            f"msh/EU/2/json/LongFast/!{number % 2}",
            packet | {"payload": {"temperature": read(19, 4 * day, 0.08)}},
        )


def messages(first_round, last_round):
    return [
        Message(topic, json.dumps(payload).encode(), (START + number * ROUND_SECONDS + place) * SECOND_NS)
        for number in range(first_round, last_round)
        for place, (topic, payload) in enumerate(_round(number))
    ]
