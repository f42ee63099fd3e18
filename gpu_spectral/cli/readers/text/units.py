"""Recognises a row of units, of types or of dashes, which often stands beside the header."""

import re

from ..cells import is_missing, is_number

_PREFIXED = "m g s l L Hz Pa N J W Wh V A Ah K T B b mol M eV bar rad ohm Ω S F Gy Sv cal bp Da t"
# In the plural where the singular often names a column.
_PLAIN = """
    % ‰ ° $ € £ ¥ # a.u. acre amp atm au bool boolean bpm cc celsius centimeter centimetre
    continuous counts d days db deg degc degf degrees discrete dollar double eur feet float ft gal
    gbp gram h ha hours hp hr in inch inches int integer iu kcal kelvin kilogram kph lb liter litre
    meter metre mi mile min minute mmhg months mpg mph msec numeric oz pct percent pixel pound ppb
    ppm psi px real rpm sec second str string text unit unitless usd volt watt weeks years yr
"""
_ONE = (
    rf"(?:[pnuµμmcdhkMG]?(?:{'|'.join(_PREFIXED.split())})|[°º] ?[CF]|C|1"
    rf"|(?i:(?:{'|'.join(map(re.escape, _PLAIN.split()))})(?:s|32|64)?))"
    r"(?:\^?-?[23]|\^?-1|[⁻¹²³]{1,2})?"
)
_RULE = re.compile(r"[-=:+]{3,}")
_UNIT = re.compile(rf"\(.+\)|\[.+\]|(?:in )?{_ONE}(?:(?:[/*·. ]| per ){_ONE}){{0,4}}")


def is_units(cells: list[str]) -> bool:
    """Whether half or more of the cells are such as cm, kg/m³, float or anything in brackets."""
    present = [cell for cell in cells if not is_missing(cell)]
    numbers = [cell for cell in present if is_number(cell)]
    units = sum(bool(_UNIT.fullmatch(cell)) for cell in present if cell not in numbers)
    # 1 is the unit of a pure number.
    return set(numbers) <= {"1"} and units > len(numbers) and 2 * units >= len(present)


def is_rule(cells: list[str], has_text: bool) -> bool:
    """Whether a row is only dashes. Where rows are only numbers, short ones are missing values."""
    short = ("", "-", "--", "–", "—") if has_text else ("",)
    return all(cell in short or _RULE.fullmatch(cell) for cell in cells)
