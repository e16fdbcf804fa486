"""What stands beside a number: a unit, a currency, a percent sign, or a multiplier as in `84k`."""

import re

import numpy as np
import pandas as pd

from raoloss.cells.numbers import WrittenNumbers
from raoloss.cells.text import matches

PERCENT = "%"
_POWERS = {"k": 3, "K": 3, "M": 6, "mn": 6, "bn": 9}
_POWERS_OF_MONEY = _POWERS | {"m": 6, "b": 9, "B": 9}  # without a currency, these are metres and bytes
_CURRENCY = r"[A-Z]{0,2}[$¢-¥₠-₿]|USD|EUR|GBP|CHF|JPY|CNY|INR"
_MONEY = re.compile(rf"(?P<before>[kKM](?=€))?(?P<currency>{_CURRENCY})(?P<after>{'|'.join(_POWERS_OF_MONEY)})?")
_MILLI_OR_MEGA = re.compile(r"[mM](W|Wh|V|Hz|Pa|J|Ω)")
_USUAL_SHARE = 0.2


class Units:
    """Each number's unit, "" if it has none, and the power of ten by which to multiply the number.

    >>> import pyarrow as pa
    >>> units = Units(WrittenNumbers(pa.array(["45%", "$84k", "12 KG", "300 K"])))
    >>> units.names.tolist(), units.scaled(np.array([45.0, 84, 12, 300])).tolist()
    (['%', '$', 'kg', 'k'], [0.45, 84000.0, 12.0, 300.0])
    """

    def __init__(self, numbers: WrittenNumbers) -> None:
        codes, written = pd.factorize(numbers.units)
        meanings = [_meaning(unit) for unit in written]
        self.names = np.array([name for name, _ in meanings], dtype=object)[codes]
        self.powers = np.array([power for _, power in meanings], dtype=float)[codes]
        if self.powers.any():
            kelvin_or_molar = matches(numbers.texts, r"^[^\p{Sc}]*\d [KM]$")
            self.names[kelvin_or_molar] = [unit.lower() for unit in numbers.units[kelvin_or_molar]]
            self.powers[kelvin_or_molar] = 0
        self._n_numbers = int(np.sum(~np.isnan(np.fmin(*numbers.readings.values()))))

    def scaled(self, values: np.ndarray) -> np.ndarray:
        """The numbers times their powers of ten."""
        # Dividing by 100 is exact where multiplying by 0.01 is not.
        return values * 10 ** self.powers.clip(min=0) / 10 ** (-self.powers).clip(min=0)

    def usual(self) -> str:
        """The commonest unit, unless it is a word beside so few numbers that the rest may well be in another."""
        names, counts = np.unique(self.names[self.names != ""], return_counts=True)
        if not len(names):
            return ""
        name, count = str(names[counts.argmax()]), counts.max()
        is_symbol = name == PERCENT or re.fullmatch(_CURRENCY, name.upper())
        return name if is_symbol or count >= min(self._n_numbers, max(2, _USUAL_SHARE * self._n_numbers)) else ""

    def other_than(self, unit: str) -> np.ndarray:
        """Whether each number has a unit that is not `unit`."""
        return (self.names != "") & (self.names != unit)


def are_percentage_points(bare: float, fraction: float) -> bool:
    """Whether numbers of the size `bare` can only be percentages without their sign, beside those of `fraction`."""
    return bare > 3 * max(1, fraction)


def _meaning(written: str) -> tuple[str, int]:
    if written == PERCENT:
        return PERCENT, -2
    if written in _POWERS:
        return "", _POWERS[written]
    money = _MONEY.fullmatch(written)
    if money and (multiplier := money["before"] or money["after"]):
        return money["currency"].lower(), _POWERS_OF_MONEY[multiplier]
    return written if _MILLI_OR_MEGA.fullmatch(written) else written.lower(), 0
