"""Units of length: all that OME-XML and OME-Zarr allow, under the spellings that files use."""

import unicodedata
from typing import NamedTuple


class Unit(NamedTuple):
    """`name` is spelled as OME-Zarr does."""

    name: str
    millimetres: float


_INCH = 25.4
#: Each unit by its symbol, which is OME-XML's except where that is not ASCII.
UNITS = {
    "Ym": Unit("yottameter", 1e27),
    "Zm": Unit("zettameter", 1e24),
    "Em": Unit("exameter", 1e21),
    "Pm": Unit("petameter", 1e18),
    "Tm": Unit("terameter", 1e15),
    "Gm": Unit("gigameter", 1e12),
    "Mm": Unit("megameter", 1e9),
    "km": Unit("kilometer", 1e6),
    "hm": Unit("hectometer", 1e5),
    "dam": Unit("decameter", 1e4),
    "m": Unit("meter", 1e3),
    "dm": Unit("decimeter", 1e2),
    "cm": Unit("centimeter", 10.0),
    "mm": Unit("millimeter", 1.0),
    "um": Unit("micrometer", 1e-3),
    "nm": Unit("nanometer", 1e-6),
    "angstrom": Unit("angstrom", 1e-7),
    "pm": Unit("picometer", 1e-9),
    "fm": Unit("femtometer", 1e-12),
    "am": Unit("attometer", 1e-15),
    "zm": Unit("zeptometer", 1e-18),
    "ym": Unit("yoctometer", 1e-21),
    "thou": Unit("thou", _INCH / 1000),
    "pt": Unit("point", _INCH / 72),
    "li": Unit("line", _INCH / 12),
    "in": Unit("inch", _INCH),
    "ft": Unit("foot", _INCH * 12),
    "yd": Unit("yard", _INCH * 36),
    "mi": Unit("mile", _INCH * 63_360),
    "ua": Unit("astronomical unit", 1.495978707e14),
    "ly": Unit("light year", 9.4607304725808e18),
    "pc": Unit("parsec", 3.085677581491367e19),
}
_SPELLINGS = {
    **{unit.name: symbol for symbol, unit in UNITS.items()},
    **{symbol: symbol for symbol in UNITS if symbol.islower()},
    "micron": "um",
    "\N{GREEK SMALL LETTER MU}m": "um",
    "\N{LATIN SMALL LETTER A WITH RING ABOVE}": "angstrom",
    "inches": "in",
    "feet": "ft",
}


def length_unit(text: str) -> str | None:
    """The key in `UNITS` of a unit as a file or user spells it, or None if it is no length.

    >>> [length_unit(text) for text in ("Microns", "millimetre", "Pm", "pm", "pixel")]
    ['um', 'mm', 'Pm', 'pm', None]
    """
    # Unicode has two signs each for micro and for angstrom.
    spelled = unicodedata.normalize("NFKC", text.strip())
    if spelled in UNITS:
        return spelled
    word = spelled.lower().replace("metre", "meter")
    singular = word.removesuffix("s") if len(word) > len("ms") else word
    return _SPELLINGS.get(word) or _SPELLINGS.get(singular)


def in_unit(millimetres: float, unit: str) -> float:
    """A length in another unit, without the noise that converting it there and back leaves.

    >>> in_unit(0.0047, "um")
    4.7
    """
    return float(f"{millimetres / UNITS[unit].millimetres:.14g}")
