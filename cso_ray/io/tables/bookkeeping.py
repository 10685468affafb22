"""Columns of numbers that measure nothing: ids, labels, dates, and positions in a picture."""

import re

import numpy as np

# Never clustered unless asked for.
ID_OR_LABEL = re.compile(
    r"(?i:id|.*[-_ .]id|id[-_ .].*|uuid|index|idx|key|no\.?|nr\.?|#|row ?(no|number)|unnamed: \d+|__index_level_\d+__"
    r"|zip|zip.?code|post.?code|(class|label|cluster)(_\d+)?)|.*[a-z](Id|ID)"
)

# The patterns below match a name's words, in lower case and joined by single spaces.
_THING = (
    "image|img|object|obj|roi|particle|spot|track|parent|label|slice|frame|series|stack|scene|tile|ch|channel|plate"
    "|well|site|field|fov|position|row|col|column|batch|run|trial|experiment|session|replicate|rep|sample|specimen"
    "|subject|patient|animal|mouse|donor|group|serial|record|barcode|name|class|cluster|category|target|truth"
)
_NUMBERING = re.compile(rf"({_THING})( ?(number|num|no|nr|index|idx|id|code|label))?|cell( no| nr| index| id| label)?")
_CELLPROFILER = re.compile(
    r"(.+ )?(metadata|parent|execution time|module error) .+|(.+ )?(image|object) number( .+)?|group length"
)
_DATE = re.compile(r"(.+ )?(date|datetime|time ?stamp)( .+)?|(created|updated|modified|acquired)( at| on)?")
_TIME = re.compile(r"year|month|week|day|time ?(point)?|(unix|epoch|acquisition|start|end) time|epoch|position t")
_PLACE = "centroid|center|centre|position|pos|location|loc|coords?|coordinates?|bbox|bounding|feret|stage|start"
_AXIS = "x|y|z|row|col"
_POSITION = re.compile(
    rf"(?=.*\b({_PLACE})\b).*\b({_AXIS})\b.*|(.+ )?(centroid|bbox|coords)( weighted| local)*( \d)*"
    r"|[xyz] ?(min|max)|(min|max) ?(x|y|z|r|c|row|col)|c[xyz]|(area shape |.+ area shape )orientation|feret angle"
)
# One of these alone may be a measurement; with its partners it is a position.
_POSITION_SETS: tuple[tuple[set[str], set[str]], ...] = (
    ({"x", "y"}, {"z"}),
    ({"xm", "ym"}, {"zm"}),
    ({"bx", "by"}, {"bz"}),
    ({"row", "col"}, set()),
    ({"row", "column"}, set()),
    ({"top", "left"}, {"bottom", "right"}),
)
_ORIENTATION = {"angle", "orientation"}
_UNIT = re.compile(r"[(\[].*?[)\]]|(?<=[ _])(px|pixels?|[µμunm]m|microns?)$")
_YYYYMMDD = re.compile(r"(19|20)\d\d(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])(\d{4}|\d{6})?")
_UNIX_TIMES = 1.2e9, 2.1e9  # 2008 to 2036, in seconds; milliseconds are usual too


def _words(name: str) -> str:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", " ", _UNIT.sub("", name))
    return " ".join(re.findall(r"[^\W_]+", spaced.lower()))


def is_record(name: str, numbers: np.ndarray) -> bool:
    """Whether a column says which sample a row is, or when it was taken. `numbers` are its first, without gaps."""
    words, whole = _words(name), bool((numbers == numbers.round()).all())
    if _CELLPROFILER.fullmatch(words) or _DATE.fullmatch(words):
        return True
    if _TIME.fullmatch(words):
        return whole or bool((np.diff(numbers) >= 0).all())
    if not whole:
        return False
    is_unix_time = any(((numbers > _UNIX_TIMES[0] * n) & (numbers < _UNIX_TIMES[1] * n)).all() for n in (1, 1e3))
    return is_unix_time or bool(_NUMBERING.fullmatch(words)) or all(_YYYYMMDD.fullmatch(f"{n:.0f}") for n in numbers)


def find_positions(names: list[str]) -> set[str]:
    """The names that say where an object lies, and which way it points."""
    words = {name: _words(name) for name in names}
    present = set(words.values())
    found = {each for each in present if _POSITION.fullmatch(each)}
    for needed, further in _POSITION_SETS:
        if needed <= present:
            found |= needed | further
    if found or "area" in present:
        found |= _ORIENTATION
    return {name for name in names if words[name] in found}
