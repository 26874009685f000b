"""Units in the spellings that people use, and conversions between those of one dimension."""

import math
import re
import unicodedata
from functools import lru_cache
from typing import NamedTuple, TypeVar

from sentinel.records import Floats

Values = TypeVar("Values", float, Floats)

LONGEST_UNIT = 32
_INCH, _FOOT, _MILE, _POUND, _GALLON = 0.0254, 0.3048, 1609.344, 0.45359237, 3.785411784

# For each dimension, its units with their sizes. The first is the one in which values are judged, unless the
# catalogue says otherwise. A unit's first spelling is its symbol, and case matters only where it must.
_DIMENSIONS: dict[str, dict[str, float]] = {
    "temperature": {
        "°C degC C Cel celsius degCelsius centigrade": 1,
        "°F degF F Far fahrenheit degFahrenheit": 1 / 1.8,
        "K degK kelvin": 1,
    },
    "pressure": {
        "hPa hectopascal mbar mb millibar": 1,
        "Pa pascal": 0.01,
        "kPa kilopascal cbar centibar": 10,
        "MPa": 1e4,
        "bar barg": 1000,
        "dbar decibar": 100,
        "atm": 1013.25,
        "psi psig psia": 68.9475729,
        "mmHg torr": 1.33322387,
        "inHg inchHg": 33.8638864,
        "inH2O inWC": 2.4908891,
        "cmH2O": 0.980665,
        "mmH2O": 0.0980665,
    },
    "power": {"W watt": 1, "mW milliwatt": 1e-3, "kW kilowatt": 1e3, "MW megawatt": 1e6, "GW": 1e9},
    "apparent power": {"VA": 1, "kVA": 1e3, "MVA": 1e6},
    "reactive power": {"var": 1, "kvar": 1e3, "Mvar": 1e6},
    "voltage": {"V volt VAC VDC": 1, "mV millivolt": 1e-3, "µV uV": 1e-6, "kV": 1e3},
    "current": {"A amp ampere": 1, "mA milliamp": 1e-3, "µA uA": 1e-6, "kA": 1e3},
    "frequency": {"Hz hertz": 1, "kHz": 1e3, "MHz": 1e6, "GHz": 1e9},
    "speed": {
        "m/s mps ms-1 meter/second m/sec": 1,
        "km/h kph kmph km/hr kilometer/hour km/hour": 1 / 3.6,
        "mph mi/h mile/hour": _MILE / 3600,
        "kn kt kts knot": 1852 / 3600,
        "ft/s": _FOOT,
        "cm/s": 0.01,
        "mm/s": 0.001,
    },
    "length": {
        "m meter": 1,
        "mm millimeter": 1e-3,
        "cm centimeter": 0.01,
        "km kilometer": 1e3,
        "in inch inches": _INCH,
        "ft foot feet": _FOOT,
        "mi mile": _MILE,
        "nmi": 1852,
    },
    "rain rate": {"mm/h mm/hr mm/hour": 1, "cm/h cm/hour": 10, "in/h in/hr inch/hour": 25.4, "mm/d": 1 / 24},
    "flow": {
        "L/min lpm liter/minute": 1,
        "L/s": 60,
        "L/h": 1 / 60,
        "mL/min": 1e-3,
        "m³/h": 1000 / 60,
        "m³/s": 6e4,
        "gal/min gpm": _GALLON,
        "ft³/min cfm": 1000 * _FOOT**3,
        "ft³/s cfs": 6e4 * _FOOT**3,
    },
    "volume": {"L liter": 1, "mL": 1e-3, "m³": 1e3, "gal gallon": _GALLON, "ft³": 1000 * _FOOT**3},
    "mass": {"kg kilogram": 1, "g gram": 1e-3, "mg": 1e-6, "lb lbs pound": _POUND, "oz": _POUND / 16},
    "illuminance": {"lx lux": 1, "klx klux": 1e3, "fc footcandle": 10.7639104},
    "irradiance": {"W/m² Wm-2 Wpm2 watt/m2": 1, "kW/m²": 1e3, "mW/cm²": 10},
    "mixing ratio": {"ppm ppmv": 1, "ppb ppbv": 1e-3},
    "mass in air": {"µg/m³ ug/m3 ugm-3 microgram/m3": 1, "mg/m³": 1e3},
    "vapour density": {"g/m³": 1},
    "mass in water": {"mg/L": 1, "µg/L ug/L": 1e-3, "g/L": 1e3},
    "conductivity": {"µS/cm uS/cm": 1, "mS/cm dS/m": 1e3, "mS/m": 10, "S/m": 1e4},
    "radioactivity": {"Bq/m³": 1, "pCi/L": 37},
    "angle": {"° deg degT": 1, "rad radian": 180 / math.pi},
    "duration": {"s sec second": 1, "ms millisecond": 1e-3, "min minute": 60, "hour": 3600},
    "percentage": {"% pct percent": 1},
    "relative humidity": {"%RH RH RH% %H": 1},
    "sound level": {"dB dBA": 1},
    "rotation": {"rpm": 1},
    "turbidity": {"NTU FNU": 1},
    "acidity": {"pH": 1},
    "energy": {"Wh": 1, "kWh": 1e3, "MWh": 1e6, "mWh": 1e-3, "J joule": 1 / 3600, "MJ": 1e6 / 3600},
    "apparent energy": {"VAh": 1, "kVAh": 1e3},
    "reactive energy": {"varh": 1, "kvarh": 1e3},
    "signal": {"dBm": 1},
}
_ZEROS = {"°F": 32.0, "K": 273.15}
_REWRITTEN = (
    (re.compile(r"degrees?", re.IGNORECASE), "deg"),
    (re.compile(r"[ _]per[ _]", re.IGNORECASE), "/"),
    (re.compile(r"(met|lit)re", re.IGNORECASE), r"\1er"),
    # A plural, of a word that is long enough to be no symbol.
    (re.compile(r"(?<=[a-z]{3})s(?=/|$)", re.IGNORECASE), ""),
    (re.compile(r"[\s^.()]|(?<=deg)_|\*\*", re.IGNORECASE), ""),
)
# What stands for the degree sign, also after its UTF-8 has been read as Latin-1 or its Latin-1 as UTF-8.
_DEGREE_SIGN = re.compile(r"Â?[°º˚]|[*\ufffd](?= ?[CF]$)")


class Conversion(NamedTuple):
    """From the unit that a value was written in to the one that it is judged in. It takes arrays too.

    Results are rounded far below any instrument's resolution, so that a value sent in two units is one value.

    >>> fahrenheit = unit_named("Deg F").to(unit_named("°C"))
    >>> fahrenheit.apply(68.9), fahrenheit.invert(20.5)
    (20.5, 68.9)
    """

    factor: float = 1.0
    # The written value that is judged as zero.
    zero: float = 0.0

    def apply(self, values: Values) -> Values:
        return values if self == UNCHANGED else _rounded((values - self.zero) * self.factor, self.factor)

    def invert(self, values: Values) -> Values:
        # Two digits fewer, so that what `apply` rounded away does not show.
        return (
            values if self == UNCHANGED else _rounded(values / self.factor + self.zero, 1 / self.factor, 1e7)
        )


UNCHANGED = Conversion()


class Unit(NamedTuple):
    symbol: str
    dimension: str
    size: float

    def to(self, other: "Unit") -> Conversion:
        """To a unit of the same dimension that has the usual zero."""
        return Conversion(self.size / other.size, _ZEROS.get(self.symbol, 0.0))

    @property
    def suffix(self) -> str:
        """The unit as the end of a metric's name.

        >>> [unit_named(text).suffix for text in ("µg/m³", "%", "°C")]
        ['ug_m3', 'pct', 'degc']
        """
        plain = _normal(self.symbol).lower().replace("μ", "u").replace("%", "pct").replace("°", "deg")
        return plain.replace("/", "_")


def _rounded(values: Values, factor: float, steps: float = 1e9) -> Values:
    steps *= 10.0 ** max(0, -round(math.log10(factor)))
    return (values * steps + 0.5) // 1 / steps


def _normal(text: str) -> str:
    text = unicodedata.normalize("NFKC", _DEGREE_SIGN.sub("°", text.strip()).replace("Â", "")).replace(
        "−", "-"
    )
    for pattern, replacement in _REWRITTEN:
        text = pattern.sub(replacement, text)
    return text.replace("_", "/")


def _spellings() -> dict[str, Unit]:
    exact = {
        _normal(spelling): Unit(spellings.split()[0], dimension, size)
        for dimension, units in _DIMENSIONS.items()
        for spellings, size in units.items()
        for spelling in spellings.split()
    }
    # Where loose spellings meet, the earlier unit has it, and an exact spelling has it before either.
    loose = {text.lower(): unit for text, unit in reversed(exact.items())}
    return {text.replace("/", ""): unit for text, unit in loose.items()} | loose | exact


_UNITS = _spellings()


def unit_named(text: str) -> Unit | None:
    """The unit that a text spells, if it does.

    >>> [unit_named(text).symbol for text in ("Deg C", "meters/second", "W/m^2", "ug_m3", "mW", "MW")]
    ['°C', 'm/s', 'W/m²', 'µg/m³', 'mW', 'MW']
    """
    return _look_up(text) if len(text) <= LONGEST_UNIT else None


@lru_cache(maxsize=4096)
def _look_up(text: str) -> Unit | None:
    normal = _normal(text)
    return _UNITS.get(normal) or _UNITS.get(normal.lower())


def usual_unit(dimension: str) -> Unit:
    return _UNITS[_normal(next(iter(_DIMENSIONS[dimension])).split()[0])]
