"""Names and units of things that are no measurement: counters, positions, settings, flags and the like."""

import re
from itertools import pairwise

# A name is no measurement if one of its words, or two in a row, are here.
_WORDS = {
    "radio": "rssi lqi linkquality snr rsrp rsrq wifi ssid bssid txpower transmitpower mqtt lora lorawan "
    "hops txpwr radiopower signalstrength signalquality",
    "battery": "battery batt bat batv battv vbat vbatt vcc vdd batterylevel batteryvoltage battvolt batmv",
    "housekeeping": "uptime heap psram loadavg boot boots reboot restart firmware fw version ver build "
    "status error errors alarm update dataformat",
    "chip temperature": "ptemp",
    "a quality flag": "flag flags qc qa qn qflag qualifier qualitycode weathercode",
    "a flag": "stale",
    "an id": "id uid uuid mac serial serialno sn eui deveui imei iccid ip address addr",
    "a record number": "seq sequence fcnt crc checksum sampleno samplenumber scancount",
    "a time": "timestamp ts date datetime epoch millis unixtime",
    "a setting": "setpoint target calibration sensitivity threshold interval timeout mode config setting "
    "settings cmd command precision delay sampling valveposition",
    "a position": "gps latitude longitude coords coordinates easting northing hdop",
    "a switch": "digital relay button",
    "a running total": "energy aenergy total totals counter cnt kwh wh today yesterday cumulative pulses "
    "dayrain dailyrain weekrain weeklyrain monthrain monthlyrain yearrain yearlyrain stormrain "
    "eventrain dailyyield packets bytesrecv bytessent partcount",
}
# Or if the whole of it, or its last two words after others, are here.
_NAMES = {
    "radio": "signal channel sf dr datarate spreadingfactor fport port csq",
    "battery": "volt charging charger externalpower extpower",
    "housekeeping": "state type model name unit units usunits tempunit temperatureunit lastseen elapsed "
    "mem freemem freememory freeram ramfree bytes raw rawdata ramsize fsfree fssize looptime online "
    "errorcode err payload samples eor",
    "a quality flag": "ok valid quality",
    "chip temperature": "devicetemperature internaltemperature chiptemperature chiptemp cputemperature "
    "cputemp mcutemperature mcutemp coretemperature esp32temperature esptemperature boardtemperature",
    "an id": "deviceid sensorid nodeid devaddr",
    "a record number": "record recordnumber recordno recno recnbr rn row rownumber scan entry readingnumber "
    "msgid messageid index idx",
    "a time": "time localtime utctime systime systimestamp sunrise sunset year month day hour minute doy",
    "a switch": "contact switch btn",
    "a position": "lat lon lng location alt altitude elevation sats satellites",
    "a setting": "colortemp colortemperature colortempstartup",
    "a running total": "consumption strikecount powerontime poweroutagecount packetcount messagecount "
    "msgcount framecount",
}
_WHY_WORD = {word: why for why, words in _WORDS.items() for word in words.split()}
_WHY_NAME = {name: why for why, names in _NAMES.items() for name in names.split()}
_WHY_FIRST_WORD = {"is": "a flag", "has": "a flag", "set": "a setting"}
_WHY_LAST_WORD = {"set": "a setting", "sp": "a setting"}
# Measurements whose names hold one of the words.
_MEASURED = re.compile(
    r"total(dissolved|suspended|volatile|organic|act(ive)?power|aprtpower|power|current)"
    r"|energy(power|voltage|current)$|(power|current)total$|^targetdistance$"
)
WHY_DIMENSION = {
    **dict.fromkeys(("energy", "apparent energy", "reactive energy"), "a running total"),
    "signal": "radio",
}

_SENSED = """
    humidity moisture pressure voc nox hcho aqi pm co illuminance lux uv uvi irradiance noise sound wind gust
    rain flow depth weight ph ec tds orp salinity chlorine turbidity radon fer conductivity density
    concentration ppm power voltage current frequency distance liquid value vw vwc swc ws
"""
_LIMITS = """
    min max minimum maximum low high lower upper over under limit offset correction compensation comfort eco
    away boost holiday frost protection preset default on off startup outage source type scale step range
    hysteresis deadzone delta report reporting periodic display window color action pos position raw input
    detection warning rated breaker
"""
SENSED_WORDS, LIMIT_WORDS = frozenset(_SENSED.split()), frozenset(_LIMITS.split())


def why_unmeasured(words: list[str], compact: str) -> str:
    """Why a name is no measurement, or else nothing. It is given as its words, and with no separators."""
    if why := _WHY_NAME.get(compact) or (len(words) > 2 and _WHY_NAME.get("".join(words[-2:]))):
        return why
    if _MEASURED.search(compact):
        return ""
    whys = [*map(_WHY_WORD.get, words), *(_WHY_WORD.get(first + second) for first, second in pairwise(words))]
    if len(words) > 1:
        whys += _WHY_FIRST_WORD.get(words[0]), _WHY_LAST_WORD.get(words[-1])
    return next(filter(None, whys), "")
