"""One table of what fields are called, so that vendors share a fleet, and of what is no measurement."""

import math
import re
from fnmatch import fnmatchcase
from functools import lru_cache
from typing import NamedTuple

from sentinel.config.decoding import DecodingSettings
from sentinel.formats.values import DISCONNECTED, is_total_unit, scale_of, to_celsius, words_of

# Each metric, and its other spellings in lower case with only letters and digits.
_QUANTITIES = {
    "temperature": "temp tmp temperatur temperaturesensor",
    "humidity": "rh hum humi humid relativehumidity relhumidity humiditysensor humiditypct humiditypercent",
    "pressure": "pres press pressurehpa pressurembar barometer barometricpressure airpressure "
    "atmosphericpressure baro",
    "dewpoint": "",
    "co2": "carbondioxide co2ppm",
    "eco2": "",
    "co": "carbonmonoxide coppm",
    "voc": "",
    "tvoc": "totalvoc",
    "formaldehyde": "hcho formaldehyd",
    "pm1": "pm1ugm3",
    "pm25": "pm25ugm3",
    "pm10": "pm10ugm3",
    "illuminance": "lux illuminancelux lightlux illumination luminosity illuminancesensor",
    "moisture": "moi",
    "conductivity": "",
    "power": "apower activepower actpower powerw",
    "apparentpower": "aprtpower",
    "reactivepower": "",
    "voltage": "voltagev",
    "current": "currenta",
    "frequency": "freq",
    "distance": "",
}
_METRICS = {name: metric for metric, names in _QUANTITIES.items() for name in (metric, *names.split())}
# Without its separator, PM1.0 would read as PM10.
_WHOLE_MICRONS = re.compile(r"^(pm[_ ]?10?)[._]0(?!\d)")
_TEMPERATURE_IN = re.compile(r"(t|temp|tmp|temperature|dewpoint)(?:deg)?([cfk]|celsius|fahrenheit|kelvin)")

# A name is no measurement if it has one of the words, or if it is one of the names.
_WORDS = {
    "radio": "rssi lqi linkquality snr rsrp rsrq wifi ssid bssid txpower mqtt lora lorawan",
    "battery": "battery batt bat batv vbat vbatt vcc vdd batterylevel batteryvoltage battvolt batmv",
    "housekeeping": "uptime heap psram loadavg boot boots reboot restart firmware fw version ver build "
    "status error errors alarm update",
    "an id": "id uid uuid mac serial sn eui deveui imei iccid ip address addr seq sequence fcnt crc checksum",
    "a time": "timestamp ts date datetime epoch millis unixtime",
    "a setting": "setpoint target calibration sensitivity threshold interval timeout mode config setting "
    "settings cmd command precision delay",
    "a position": "gps latitude longitude",
    "a switch": "digital relay button",
    "a running total": "energy aenergy total totals counter cnt kwh wh today yesterday cumulative pulses",
}
_NAMES = {
    "radio": "signal signalstrength signalquality channel sf dr datarate spreadingfactor fport port csq",
    "battery": "volt charging charger externalpower extpower",
    "housekeeping": "state type model name unit units lastseen elapsed freemem freememory freeram ramfree "
    "bytes raw rawdata ramsize fsfree fssize looptime online ok valid quality errorcode err payload",
    "chip temperature": "devicetemperature internaltemperature chiptemperature chiptemp cputemperature "
    "cputemp mcutemperature mcutemp coretemperature esp32temperature esptemperature boardtemperature",
    "an id": "deviceid sensorid nodeid msgid messageid devaddr index idx",
    "a time": "time localtime utctime systime systimestamp",
    "a switch": "contact switch btn",
    "a position": "lat lon lng location",
    "a setting": "colortemp colortemperature colortempstartup",
    "a running total": "consumption strikecount rainmm rainin powerontime "
    "poweroutagecount packetcount messagecount",
}
_WHY_WORD = {word: why for why, words in _WORDS.items() for word in words.split()}
_WHY_NAME = {name: why for why, names in _NAMES.items() for name in names.split()}
# Measurements whose names hold one of the words.
_MEASURED = re.compile(
    r"total(dissolved|suspended|volatile|organic|act(ive)?power|aprtpower|power|current)"
    r"|energy(power|voltage|current)$|(power|current)total$"
)
_THERMAL = re.compile("temperature|dewpoint|heatindex")
_SENSED = words_of(
    "humidity moisture pressure voc nox hcho aqi pm co illuminance lux uv uvi irradiance noise sound wind "
    "gust rain flow depth weight ph ec tds orp salinity chlorine turbidity radon fer conductivity density "
    "concentration ppm power voltage current frequency distance liquid value"
)
_LIMITS = words_of(
    "min max minimum maximum low high lower upper over under limit offset correction compensation comfort "
    "eco away boost holiday frost protection preset default on off startup outage source type scale step "
    "range hysteresis deadzone delta report reporting periodic display window color action pos position raw "
    "input detection"
)
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|[^\W_a-zA-Z]+")
_SEPARATORS = re.compile(r"[\W_]+")


class Field(NamedTuple):
    """What a field's name says."""

    metric: str
    # Why it is not judged, or empty if it is.
    skipped: str = ""
    # The user has asked for it, wherever it stands.
    wanted: bool = False
    # The table has it, so it is surely a measurement.
    known: bool = False
    thermal: bool = False
    # Its name is that of something sensed, and not of a limit set on it.
    sensed: bool = False
    # C, F or K, where the name declares it.
    scale: str = ""

    def convert(self, number: float, unit: str = "") -> float:
        """The value as it is judged: a temperature in °C, and NaN for a device's error code.

        >>> Vocabulary().field("temperature_F").convert(68.9), Vocabulary().field("temp").convert(-127)
        (20.5, nan)
        """
        scale = scale_of(unit) if unit else ""
        # K is also a light's colour and F a farad, so alone they declare nothing.
        if not self.thermal and not (scale and unit not in ("K", "k", "F", "f")):
            return number
        celsius = to_celsius(number, self.scale or scale)
        return math.nan if DISCONNECTED in (number, celsius) else celsius

    def why_skipped(self, unit: str = "") -> str:
        return self.skipped or ("a running total" if unit and not self.wanted and is_total_unit(unit) else "")


class Vocabulary:
    """The table, with a user's overrides.

    >>> [Vocabulary().field(name).metric for name in ("tC", "rh", "CarbonDioxide", "Wind_Speed")]
    ['temperature', 'humidity', 'co2', 'wind_speed']
    >>> Vocabulary().field("wifi_signal").skipped
    'radio'
    """

    def __init__(self, settings: DecodingSettings | None = None) -> None:
        settings = settings or DecodingSettings()
        self._judge = [pattern.lower() for pattern in settings.judge]
        self._ignore = [pattern.lower() for pattern in settings.ignore]
        self._synonyms = {name.lower(): metric for name, metric in settings.synonyms.items()}
        self._longest = settings.max_name_length
        self._cached = lru_cache(maxsize=16_384)(self._look_up)

    def field(self, name: str) -> Field:
        return self._cached(name) if len(name) <= self._longest else Field(name)

    def _look_up(self, name: str) -> Field:
        lower = name.strip().lower()
        field = _built_in(name, lower)
        if lower in self._synonyms:
            meant = self._synonyms[lower]
            other = _built_in(meant, meant.lower())
            field = other._replace(skipped="", wanted=True, scale=other.scale or field.scale)
        if any(fnmatchcase(text, pattern) for pattern in self._ignore for text in (lower, field.metric)):
            return field._replace(skipped="ignored in the settings", wanted=False)
        if any(fnmatchcase(text, pattern) for pattern in self._judge for text in (lower, field.metric)):
            return field._replace(skipped="", wanted=True)
        return field


def _built_in(name: str, lower: str) -> Field:
    compact = _SEPARATORS.sub("", _WHOLE_MICRONS.sub(r"\1", lower))
    if declared := _TEMPERATURE_IN.fullmatch(compact):
        metric = _METRICS.get(declared[1], "temperature")
        return Field(metric, known=True, thermal=True, sensed=True, scale=scale_of(declared[2]))
    if metric := _METRICS.get(compact, ""):
        return Field(metric, known=True, sensed=True, thermal=metric in ("temperature", "dewpoint"))
    words = [word.lower() for word in _WORD.findall(name)]
    ending = "".join(words[-2:]) if len(words) > 2 else ""
    why = _WHY_NAME.get(compact) or _WHY_NAME.get(ending, "")
    if not why and not _MEASURED.search(compact):
        why = next((_WHY_WORD[word] for word in words if word in _WHY_WORD), "")
    thermal = _THERMAL.search(compact) is not None or "temp" in words
    sensed = (thermal or not _SENSED.isdisjoint(words)) and _LIMITS.isdisjoint(words)
    if thermal and words and (scale := scale_of(words[-1])) and lower.endswith(words[-1]):
        metric = lower.removesuffix(words[-1]).rstrip("_- °")
        return Field(metric, why, thermal=True, sensed=sensed, scale=scale)
    return Field(lower, why if lower else "unnamed", thermal=thermal, sensed=sensed)
