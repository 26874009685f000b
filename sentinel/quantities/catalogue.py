"""The known quantities: their names, the unit that each is judged in, and what physics says of it."""

import math
import re
from typing import NamedTuple


class Quantity(NamedTuple):
    """Units are seldom declared, so the bounds are wide enough for all the usual ones.

    The readings model was trained with `switched`, `inert` and `bursty` as they are here.
    """

    low: float = -math.inf
    high: float = math.inf
    period: float = 0.0
    # Values at which an honest sensor may stay for days.
    rest_low: float = 0.0
    rest_high: float = math.nan
    # A fleet that reads above this counts in some small unit, though it may be within the bounds for now.
    usual_high: float = math.inf
    # It may be switched on and off, as a load or a lamp is.
    switched: bool = False
    # It takes time to change, as a temperature does.
    inert: bool = False
    # It has true peaks that may last for one reading, as smoke does.
    bursty: bool = False
    # Another unit that one source may be set to by mistake: the factor and the offset that give it.
    other_unit: tuple[float, float] = (math.nan, math.nan)


class Entry(NamedTuple):
    """Names are in lower case, with only letters and digits."""

    # The metric that vendors share, and then its other spellings.
    synonyms: str = ""
    unit: str = ""
    physics: Quantity = Quantity()
    # Names of the same kind of quantity, each of which is a metric of its own.
    kin: str = ""

    @property
    def metric(self) -> str:
        return self.synonyms.partition(" ")[0]


_TEMPERATURE = Quantity(-460, 3000, rest_low=math.nan, usual_high=400, inert=True, other_unit=(1.8, 32))
_HUMIDITY = Quantity(-5, 110, rest_low=math.nan, rest_high=100, inert=True)
# A meter may read a little below zero.
_BURSTY, _SWITCHED = Quantity(low=-20, bursty=True), Quantity(switched=True)
_ENTRIES = (
    Entry("temperature temp tmp temperatur temperaturesensor airtemperature airtemp", "°C", _TEMPERATURE),
    Entry("dewpoint dewpt dewp dpt tdew", "°C", _TEMPERATURE),
    Entry(unit="°C", kin="heatindex windchill humidex feelslike wetbulb apparenttemperature"),
    Entry(kin="colortemperature colourtemperature colortemp powerfactor"),
    Entry(
        "humidity rh hum humi humid relativehumidity relhumidity humiditysensor airhumidity", "%", _HUMIDITY
    ),
    Entry(unit="g/m³", physics=_HUMIDITY, kin="absolutehumidity abshumidity"),
    Entry("pressure pres press barometer barometricpressure airpressure atmosphericpressure baro", "hPa"),
    Entry(unit="hPa", kin="pressuretendency ptdy vp vaporpressure vapourpressure"),
    Entry(unit="kPa", kin="vpd"),
    Entry("co2 carbondioxide", "ppm", Quantity(-100, 1e6, rest_low=400, bursty=True)),
    Entry("eco2", "ppm"),
    Entry("co carbonmonoxide", "ppm"),
    Entry("voc", "ppb"),
    Entry("tvoc totalvoc", "ppb"),
    Entry("formaldehyde hcho formaldehyd", "µg/m³"),
    Entry("pm1 pm1d0 pm1p0", "µg/m³", _BURSTY),
    Entry("pm25 pm2d5 pm2p5", "µg/m³", _BURSTY),
    Entry("pm10 pm10d0", "µg/m³", _BURSTY),
    Entry(
        "illuminance lux lightlux illumination luminosity illuminancesensor",
        "lx",
        Quantity(low=-20, bursty=True, switched=True),
    ),
    Entry("moisture moi", "%"),
    Entry("conductivity", "µS/cm", Quantity(low=-20, rest_low=math.nan, bursty=True), kin="conductance"),
    Entry("power apower activepower actpower", "W", _SWITCHED),
    Entry("apparentpower aprtpower", "VA", _SWITCHED),
    Entry("reactivepower", "var", _SWITCHED),
    Entry("voltage", "V"),
    Entry("current", "A", _SWITCHED),
    Entry("frequency freq", "Hz"),
    Entry("distance", "m"),
    Entry(unit="m/s", physics=_BURSTY, kin="windspeed windgust windavg windmax wspd"),
    Entry(unit="m/s", kin="speed gust velocity"),
    Entry(
        unit="°",
        physics=Quantity(-360, 720, period=360),
        kin="winddirection winddir windbearing wdir heading bearing azimuth",
    ),
    Entry(unit="mm", physics=_BURSTY, kin="rain rainfall precipitation precip"),
    Entry(unit="mm/h", kin="rainrate"),
    Entry(unit="kg", kin="weight mass"),
    Entry(unit="mg/L", physics=Quantity(-1, 500, rest_low=math.nan, inert=True), kin="dissolvedoxygen"),
    Entry(unit="pH", physics=Quantity(-1, 15, rest_low=math.nan, inert=True), kin="ph"),
)
BY_SYNONYM = {name: entry for entry in _ENTRIES for name in entry.synonyms.split()}
BY_NAME = BY_SYNONYM | {name: entry for entry in _ENTRIES for name in entry.kin.split()}
# The metric of a value of which only the unit is known, by that unit's dimension.
BY_DIMENSION = {
    **{name: name for name in ("temperature", "pressure", "power", "voltage", "current", "frequency")},
    **{name: name.replace(" ", "") for name in ("apparent power", "reactive power")},
    **{"illuminance": "illuminance", "conductivity": "conductivity", "relative humidity": "humidity"},
}

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+")
_LONGEST_NAME_WORDS, _LAST_WORDS = 4, 16
# As in `current_price`.
_ADJECTIVE = re.compile(r"current[\W_]?(?!phase|rms|avg|mean|min|max)[a-z]{3}", re.IGNORECASE)


def _ending(words: list[str]) -> Entry | None:
    found, ending = None, ""
    for word in reversed(words):
        ending = word + ending
        found = BY_NAME.get(ending, found)
    return found


def entry_of(name: str, anywhere: bool = False) -> Entry | None:
    """What the longest run of a name's last words stands for. `anywhere` lets other words follow the run."""
    words = [word.lower() for word in _WORD.findall(name)[-_LAST_WORDS:]]
    if anywhere and "current" in words[:-1] and _ADJECTIVE.search(name):
        words.remove("current")
    ends = range(len(words), 0, -1) if anywhere else [len(words)]
    return next(filter(None, (_ending(words[max(0, end - _LONGEST_NAME_WORDS) : end]) for end in ends)), None)


def quantity_of(metric: str) -> Quantity:
    """The physics of a metric, by how its name ends.

    >>> quantity_of("Wind Direction").period, quantity_of("soil_pH").high, quantity_of("speed_mph").high
    (360, 15, inf)
    """
    return (entry_of(metric) or Entry()).physics
