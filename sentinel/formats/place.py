"""Where in a message a walk has got to, and what its producer has said on the way."""

import re
from typing import NamedTuple

from sentinel.formats.keys import VALUE_KEYS
from sentinel.formats.stamps import Stamp
from sentinel.quantities.labels import split_label
from sentinel.quantities.vocabulary import Field

# The slash of a unit in brackets parts nothing.
_PART = re.compile(r"(?:([^(]*)/)?(.*)", re.DOTALL)


class Dialect(NamedTuple):
    """A producer's own names. See `config.decoding.Mapping`."""

    names: dict[str, str]
    separators: str = ""
    # The names that it sends as zero when it has no value.
    zero_if_absent: tuple[str, ...] = ()

    def translate(self, name: str) -> tuple[str, str]:
        """The part of the source, and the usual name. That is empty for a field that is no measurement.

        >>> Dialect({"P2": "pm25", "inTemp": "indoor/temperature", "*": ""}, "_").translate("SDS_P2")
        ('SDS', 'pm25')
        >>> Dialect({"inTemp": "indoor/temperature"}).translate("inTemp_F")
        ('indoor', 'temperature (F)')
        """
        parts = [name]
        if self.separators and name not in self.names:
            parts = name.translate(dict.fromkeys(map(ord, self.separators), "\0")).split("\0")
        if len(parts) > 1 and parts[-1].lower() in (*VALUE_KEYS, "pv"):
            parts.pop()
        name, unit = parts.pop(), ""
        may_have_unit = name not in self.names and name.startswith(tuple(self.names))
        if may_have_unit and (label := split_label(name)).name in self.names:
            name, unit = label.name, label.unit
        if (meant := self.names.get(name, self.names.get("*"))) is not None:
            found = _PART.fullmatch(meant)
            assert found
            parts, name = [*parts, found[1]], f"{found[2]} ({unit})" if unit and meant else found[2]
        return "/".join(filter(None, parts)), name


class Place(NamedTuple):
    source: str
    stamp: Stamp | None = None
    # The producer's reason not to judge what is here.
    skip: str = ""
    # The source and the name that a field called `value` takes.
    above: tuple[str, str] | None = None
    # The producer numbers channels within names, as in `temperature_2`.
    numbered: bool = False
    # Its lists of numbers are channels, whatever they are called.
    listed: bool = False
    # It mixes countless settings with its measurements, so only a name that is surely sensed is taken.
    strict: bool = False
    # The device of which the source is one channel, if it is.
    device: str = ""
    # The producer has marked what is here as its own error.
    failed: bool = False
    # As `keys.units_in` gives them.
    units: dict[str, str] | None = None
    dialect: Dialect | None = None

    def below(self, part: object) -> "Place":
        return self._replace(source=f"{self.source}/{part}")

    def channel(self, part: object) -> "Place":
        """Below, where only a position or a key under the quantity tells one value from the next.

        An object with a name or an id of its own may be a device behind a gateway, so it is no channel.
        """
        return self.below(part)._replace(device=self.device or self.source)

    def unit_for(self, name: str, field: Field) -> str:
        """The unit that the message declares for a field whose name has none."""
        if not self.units or field.declared:
            return ""
        return self.units.get(name.lower()) or self.units.get(f"#{field.dimension}", "")
