"""Units of length, as users and files spell them."""

PIXELS = "px"
MICROMETRES = "um"
UNNAMED = "unit"  # of lengths that the user gave without --unit

_SPELLINGS = {
    1e-6: "pm picometer picometre",
    1e-4: "å angstrom",
    1e-3: "nm nanometer nanometre",
    1.0: "um μm \\u00b5m micron micrometer micrometre",  # ImageJ writes µ as an escape
    1e3: "mm millimeter millimetre",
    1e4: "cm centimeter centimetre",
    25400.0: "in inch inche",
    1e6: "m meter metre",
    1e9: "km kilometer kilometre",
}
_MICROMETRES_IN = {word: length for length, words in _SPELLINGS.items() for word in words.split()}


def micrometres_in(unit: str) -> float | None:
    """None for a word that is no known length."""
    return _MICROMETRES_IN.get(unit.strip().casefold().removesuffix("s"))


def converted(length: float, unit: str, wanted: str) -> float | None:
    """None if the units differ and either is unknown."""
    if unit == wanted:
        return length
    have, want = micrometres_in(unit), micrometres_in(wanted)
    return length * have / want if have and want else None
