import numpy as np
import pytest
from scipy import constants

from sentinel.quantities import units
from sentinel.quantities.numbers import parse_quantity
from sentinel.quantities.units import unit_named, usual_unit

SPELLINGS = [
    (spelling, spellings.split()[0])
    for each in units._DIMENSIONS.values()
    for spellings in each
    for spelling in spellings.split()
]


def conversion(text):
    return unit_named(text).to(usual_unit(unit_named(text).dimension))


@pytest.mark.parametrize(
    ("unit", "value", "expected"),
    [
        ("°F", 100, constants.convert_temperature(100, "F", "C")),
        ("K", 300, constants.convert_temperature(300, "K", "C")),
        ("mmHg", 1, constants.mmHg / 100),
        ("inHg", 1, constants.mmHg * 25.4 / 100),
        ("psi", 1, constants.psi / 100),
        ("atm", 1, constants.atm / 100),
        ("bar", 1, constants.bar / 100),
        ("inH2O", 1, constants.inch * constants.g * 10),
        ("mph", 1, constants.mph),
        ("km/h", 1, constants.kmh),
        ("knots", 1, constants.knot),
        ("feet", 1, constants.foot),
        ("lbs", 1, constants.pound),
        ("gpm", 1, constants.gallon * 1000),
        ("rad", constants.pi, 180),
        ("kW", 1.26, 1260),
        ("mW", 5, 0.005),
        ("MW", 5, 5e6),
        ("µA", 0.001, 1e-9),
    ],
)
def test_a_conversion_agrees_with_scipy(unit, value, expected):
    assert conversion(unit).apply(value) == pytest.approx(expected, rel=1e-6)


def test_every_spelling_names_its_own_unit():
    assert [(spelling, unit_named(spelling).symbol) for spelling, _ in SPELLINGS] == SPELLINGS


@pytest.mark.parametrize("symbol", sorted({symbol for _, symbol in SPELLINGS}))
def test_a_written_value_comes_back_from_its_conversion(symbol):
    written, each = np.array([-40.0, 0.0, 0.001, 29.92, 757.6, np.nan]), conversion(symbol)
    np.testing.assert_allclose(each.invert(each.apply(written)), written, rtol=1e-14)
    assert each.apply(written)[:-1].tolist() == [each.apply(value) for value in written[:-1].tolist()]


@pytest.mark.parametrize(
    ("symbol", "texts"),
    [
        ("°C", ["Deg C", "deg. C", "degrees Celsius", "℃", "ºC", "Â°C", "*C", "\ufffdC", "degree_C", "° C"]),
        ("m/s", ["meters/second", "metres per second", "m s-1", "m_s", "meter_per_second"]),
        ("µg/m³", ["ug/m3", "μg/m³", "ug/m^3", "UG/M3", "ugm3"]),
        ("V", ["Volts", "v"]),
        ("inHg", ["in Hg", "in. Hg", "INHG"]),
    ],
)
def test_a_unit_is_known_however_it_is_written(symbol, texts):
    assert {unit_named(text).symbol for text in texts} == {symbol}


@pytest.mark.parametrize("text", ["5A3F", "2nd", "12 Main Street", "3 " + "m" * 100])
def test_a_name_that_begins_with_digits_is_no_quantity(text):
    assert parse_quantity(text) is None
