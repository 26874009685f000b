"""Numbers as people read them, in the sensors' own units."""

from sentinel.streams.readings.fleet import Fleet

_WARMEST_CELSIUS = 55


def amount(number: float, digits: int = 3) -> str:
    return f"{float(f'{number:.{digits}g}'):.10g}"


def unit_of(fleet: Fleet) -> str:
    if fleet.unit is not None:
        return fleet.unit
    if fleet.metric in ("temperature", "dewpoint"):
        # Only declared Fahrenheit is converted, and a fleet that reads this high may well be in it.
        bounds = fleet.state.bounds
        usual = (bounds.lowest + bounds.highest) / 2 or fleet.state.context.level
        return "°" if usual > _WARMEST_CELSIUS else "°C"
    return "%" if fleet.metric == "humidity" else ""


def with_unit(number: float, unit: str, digits: int = 3) -> str:
    return f"{amount(number, digits)} {unit}".rstrip()


def sized(fleet: Fleet, number: float, digits: int = 3) -> str:
    return with_unit(number, unit_of(fleet), digits)


def side(size: float) -> str:
    return "above" if size > 0 else "below"
