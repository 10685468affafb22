"""Numbers as people write them."""


def number(value: float, digits: int = 4) -> str:
    """12,345 and 0.1235."""
    rounded = float(f"{value:.{digits}g}")
    return f"{value:,.0f}" if 1000 <= abs(rounded) < 1e9 else f"{value:.{digits}g}"


def distinct_numbers(one: float, other: float) -> tuple[str, str]:
    """Two numbers, with digits enough to differ."""
    if number(one, 3) != number(other, 3):
        return number(one, 3), number(other, 3)
    digits = next((digits for digits in range(4, 17) if f"{one:.{digits}g}" != f"{other:.{digits}g}"), 17)
    return f"{one:,.{digits}g}", f"{other:,.{digits}g}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 'es' if noun.endswith('s') else 's'}"
