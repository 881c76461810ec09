"""Amounts of money as invoices write them: with a sign or a code, in brackets, or marked CR."""

import re
import unicodedata
from decimal import Decimal

from acquire.core.errors import InputError
from acquire.core.grammar import parse_number

_DOLLARS = {"USD", "AUD", "CAD", "HKD", "NZD", "SGD", "TWD", "MXN", "ARS", "CLP", "COP"}
_DOLLARS |= {"BBD", "BMD", "BND", "BSD", "BZD", "FJD", "GYD", "JMD", "KYD", "LRD", "NAD", "SBD", "SRD", "TTD", "XCD"}
_SIGNS = {  # each sign, and the currencies that it may stand for
    "$": _DOLLARS,
    **{sign: {"USD"} for sign in ("US$", "$US")},
    **{sign: {"AUD"} for sign in ("A$", "AU$")},
    **{sign: {"CAD"} for sign in ("C$", "CA$")},
    **{"HK$": {"HKD"}, "NZ$": {"NZD"}, "S$": {"SGD"}, "NT$": {"TWD"}, "MX$": {"MXN"}, "R$": {"BRL"}},
    **{"€": {"EUR"}, "£": {"GBP"}, "¥": {"JPY", "CNY"}, "₹": {"INR"}, "₩": {"KRW"}, "₽": {"RUB"}, "₺": {"TRY"}},
    **{"₪": {"ILS"}, "₦": {"NGN"}, "₱": {"PHP"}, "KR": {"DKK", "NOK", "SEK"}, "ZŁ": {"PLN"}, "KČ": {"CZK"}},
    **{"DOLLAR": _DOLLARS, "US DOLLAR": {"USD"}, "EURO": {"EUR"}},
}
_CODES = {"AED", "CHF", "HUF", "IDR", "KES", "MYR", "RON", "THB", "UAH", "VND", "ZAR"}.union(*_SIGNS.values())
# Those whose users write 1,250 for a thousand and more, and 1.250 for one and a quarter.
POINT_CURRENCIES = {"USD", "AUD", "CAD", "CNY", "GBP", "HKD", "INR", "JPY", "KRW", "MXN", "NZD", "SGD", "TWD"}
_AMOUNT = re.compile(r"([^\d.,]*)([\d.,](?:.*\d)?)(\D*)")


def is_currency(word: str) -> bool:
    return word.upper() in _SIGNS or word.upper() in _CODES


def check_currency(name: str, currency: str) -> None:
    """Refuse a sign, code or name that is not of `currency`."""
    word = name.upper().strip(" .")
    meant = _SIGNS.get(word) or _SIGNS.get(word.removesuffix("S")) or {word}
    if word and currency not in meant:
        code = f" ({min(meant)})" if len(meant) == 1 and word not in meant else ""
        raise InputError(
            f"it is in {name.strip()}{code}, and the campaign is in {currency}. Give the amounts in {currency}."
        )


def check_dollars(text: str, currency: str) -> None:
    """Refuse an amount that is written in dollars, unless they may be the campaign's."""
    for sign in re.findall(r"US\$|\$|\bUSD\b|\bDOLLAR", text.upper()):
        if currency not in _SIGNS.get(sign, {sign}):
            raise InputError(f'"{text}" is in dollars, and the campaign\'s currency is {currency}.')


def parse_amount(text: str, currency: str, decimal: str) -> Decimal | None:
    """The amount, negative for a credit; or None if it is no amount with this decimal mark.

    >>> [str(parse_amount(text, "USD", ".")) for text in ("$1,250", "($5.00)", "5.00 CR", "USD 5-", "5%")]
    ['1250', '-5.00', '-5.00', '-5', 'None']
    """
    plain = re.sub("[\N{MINUS SIGN}\N{EN DASH}]", "-", unicodedata.normalize("NFKC", text)).upper().strip()
    match = _AMOUNT.fullmatch(plain)
    if not match or (number := parse_number(match[2], decimal)) is None or number.adjusted() > 12:
        return None
    marks = re.findall(r"[-+()]|[^-+()\s.]+", f"{match[1]} {match[3]}")
    for mark in marks:
        if is_currency(mark) or re.fullmatch("[A-Z]{3}", mark):
            check_currency(mark, currency)
        elif mark not in ("-", "+", "(", ")", "CR", "CREDIT", "DR"):
            return None
    return -number if {"-", "(", "CR", "CREDIT"}.intersection(marks) else number
