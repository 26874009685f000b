import math

import pytest

from sentinel.config.decoding import DecodingSettings
from sentinel.quantities.catalogue import BY_NAME, quantity_of
from sentinel.quantities.units import unit_named
from sentinel.quantities.vocabulary import Vocabulary

WORDS = Vocabulary()


@pytest.mark.parametrize(
    ("name", "unit", "written", "metric", "judged"),
    [
        ("Temp, °F", "", 50, "temperature", 10),
        ("Temperature [degF]", "", 50, "temperature", 10),
        ("Pressure in kPa", "", 101, "pressure", 1010),
        ("barometer_inHg", "", 30, "pressure", 1015.9166),
        ("pressure", "mmHg", 750, "pressure", 999.9179),
        ("Power (W)", "kW", 1.26, "power", 1260),
        ("voltage_mV", "", 500, "voltage", 0.5),
        ("co2_%", "", 0.04, "co2", 400),
        ("windspeedmph", "", 10, "windspeed", 4.4704),
        ("wind_avg_km_h", "", 36, "wind_avg", 10),
        ("wind_speed_ms", "", 3, "wind_speed", 3),
        ("Rain_in_Tot", "", 1, "rain_tot", 25.4),
        ("windchill_F", "", 50, "windchill", 10),
        ("delta_temp_f", "", 9, "delta_temp", 5),
        ("temperature (soil) (°F)", "", 50, "temperature (soil)", 10),
        # Where the name tells no quantity, only the unit keeps unlike things apart.
        ("level_mm", "", 250, "level_m", 0.25),
        ("level_pct", "", 25, "level_pct", 25),
        ("humidity", "g/m³", 9, "humidity_g_m3", 9),
        ("value", "kW", 2, "power", 2000),
        ("value", "%RH", 40, "humidity", 40),
        ("value", "cm", 40, "m", 0.4),
        ("value", "lumps", 2, "lumps", 2),
        # None of these declares a unit.
        ("temp_in", "", 20, "temp_in", 20),
        ("sensor_f", "", 20, "sensor_f", 20),
        ("wine_bar", "", 20, "wine_bar", 20),
        ("PM2d5_ATM", "", 20, "pm2d5_atm", 20),
        ("temperature", "degrees", 20, "temperature", 20),
        ("vibration", "g", 2, "vibration", 2),
        ("lamp", "K", 2700, "lamp", 2700),
    ],
)
def test_a_declared_unit_is_converted(name, unit, written, metric, judged):
    field = WORDS.field(name, unit)
    assert (field.metric, field.skipped) == (metric, "")
    assert field.convert(written) == pytest.approx(judged)
    assert field.conversion.invert(field.convert(written)) == pytest.approx(written)


@pytest.mark.parametrize(
    ("why", "names"),
    [
        ("radio", ["txPower", "tx_power", "LinkQuality", "RSSI_dbm", "level (dBm)", "transmit_power"]),
        ("battery", ["BattV_Min", "battery_voltage"]),
        ("a record number", ["RECORD", "Rec No"]),
        ("a position", ["lat", "Longitude", "easting_m"]),
        ("a quality flag", ["QN_9", "temp_qc", "pressure_flag"]),
        ("a flag", ["is_stale"]),
        ("a setting", ["temperature_v0_set", "set_temp", "temperature_sampling"]),
        ("a running total", ["meter (kWh)", "dayRain_in"]),
        ("chip temperature", ["PTemp_C_Avg"]),
        ("", ["air_quality", "target_distance", "Rain_mm", "people_count", "total_dissolved_solids"]),
    ],
)
def test_what_is_no_measurement_says_why(why, names):
    assert {name: WORDS.field(name).skipped for name in names} == dict.fromkeys(names, why)


@pytest.mark.parametrize(
    ("name", "unit", "metric"),
    [
        ("Temp, °F (LGR S/N: 1, LBL: roof)", "", "temperature"),
        ("temperature_sensor_humidity", "", "humidity"),
        ("PM1.0_CF1_ug/m3", "", "pm1"),
        ("PM2.5_CF1_ug/m3", "", "pm25"),
        ("BP_mbar", "", "pressure"),
        ("east", "kW", "power"),
        ("east", "%", None),
        ("current_price", "", None),
        ("power_price", "EUR", None),
        ("plug_power_factor", "", None),
        ("hall_dewpoint", "°C", "dewpoint"),
        ("hall_heat_index", "°C", None),
    ],
)
def test_a_sensors_name_or_unit_may_tell_its_metric(name, unit, metric):
    assert getattr(WORDS.within(name, unit), "metric", None) == metric


def test_a_synonym_keeps_the_unit_of_the_name_that_it_stands_for():
    words = Vocabulary(DecodingSettings(synonyms={"druck": "pressure", "aussen": "temperature_F"}))
    assert (words.field("Druck (kPa)").metric, words.field("Druck (kPa)").convert(100)) == ("pressure", 1000)
    assert words.field("aussen").convert(50) == 10


def test_a_disconnected_probe_is_known_only_in_a_temperature():
    assert math.isnan(WORDS.field("tempF").convert(-196.6))
    assert WORDS.field("power").convert(-127) == -127


def test_every_unit_of_the_catalogue_is_a_symbol():
    assert all(unit_named(entry.unit).symbol == entry.unit for entry in BY_NAME.values() if entry.unit)


@pytest.mark.parametrize(
    ("names", "switched", "inert", "bursty"),
    [
        ("temperature soil_temp dewpoint humidity absolute_humidity dissolved_oxygen ph", False, True, False),
        ("co2 pm1 pm25 pm10 wind_speed windgust rain precipitation conductance", False, False, True),
        ("illuminance", True, False, True),
        ("power reactive_power current", True, False, False),
        ("pressure voltage color_temp wind_direction level power_factor", False, False, False),
    ],
)
def test_physics_is_what_the_model_was_trained_with(names, switched, inert, bursty):
    flags = {(each.switched, each.inert, each.bursty) for each in map(quantity_of, names.split())}
    assert flags == {(switched, inert, bursty)}
