"""Amounts and prices of a campaign file, read in the campaign's own unit."""

import math
import re
from decimal import ROUND_FLOOR, Decimal

from acquire.campaign.spec import DataSpec
from acquire.core import units
from acquire.core.currency import check_dollars
from acquire.core.errors import InputError
from acquire.core.money import MOST, PLACES, sign

MOST_RECORDS = 10**15


class RecordSize:
    """How much data a record is: `[data] size`, in `[data] unit`. Collects the assumptions made on the way."""

    def __init__(self, data: DataSpec, currency: str = "USD") -> None:
        self.data, self.unit, self.currency = data, data.unit, currency
        self.assumptions: dict[str, None] = {}
        self.column: str | None = None
        self.fixed: Decimal | None = None
        if bool(data.unit) != bool(data.size):
            raise InputError('[data]: unit and size go together, as in unit = "tokens" with size = "500 tokens".')
        if data.size and re.match(r"\s*[\d.]", data.size):
            self.fixed = self.in_units(data.size, "[data] size")
            if self.fixed <= 0:
                raise InputError(f'[data] size: "{data.size}" must be more than nothing.')
        elif data.size:
            self.column = data.size
            self.in_units(f"1 {self.unit}", "[data] unit")

    def in_units(self, amount: int | str, place: str) -> Decimal:
        if not self.unit:
            raise InputError(f'{place}: "{amount}" is not a number of records, so [data] needs unit and size.')
        text = amount if isinstance(amount, str) else f"{amount} {self.unit}"
        return self._convert(text, self.unit, place)

    def is_records(self, amount: int | str) -> bool:
        return isinstance(amount, int) or units.is_records(amount)

    def records(self, amount: int | str, place: str) -> int:
        if self.is_records(amount):
            count = amount if isinstance(amount, int) else math.ceil(self._convert(amount, "records", place))
        elif self.column:
            raise InputError(f'{place}: records differ in size, so give a number of records, not "{amount}".')
        else:
            count = math.ceil(self.in_units(amount, place) / (self.fixed or 1))
        if count > MOST_RECORDS:
            raise InputError(f"{place}: {amount} is past the limit of {MOST_RECORDS:,} records.")
        return count

    def need(self, amount: int | str, place: str) -> tuple[float, bool]:
        """What a group needs, and whether that is in the campaign's unit rather than in records."""
        if self.column and not self.is_records(amount):
            return float(self.in_units(amount, place)), True
        return float(self.records(amount, place)), False

    def price(self, text: str, place: str) -> tuple[Decimal, bool]:
        """The price, and whether it is for each unit of a record's own size rather than for each record."""
        if re.match(r"\D*-\s*[\d.]", text):
            raise InputError(f"{place}: {text} is negative.")
        plain = text.replace(sign(self.currency).strip(), "").replace(self.currency, "")
        try:
            check_dollars(text, self.currency)
            price = units.parse_price(plain, per=self.unit, task=self.data.task, language=self.data.language)
        except InputError as error:
            raise InputError(f"{place}: {error}") from None
        self.assumptions |= dict.fromkeys(price.assumptions)
        if price.amount > MOST:
            raise InputError(f"{place}: {text} is past the limit of {MOST:,}.")
        if not price.per_record and not self.fixed:
            return price.amount, True
        each = price.amount if price.per_record else price.amount * (self.fixed or 1)
        kept = round(each, 15).quantize(
            Decimal(1).scaleb(-PLACES), ROUND_FLOOR
        )  # down, so that $12 buys an hour at $12 an hour
        if each - kept > each / 1000:
            raise InputError(f"{place}: {text} is {each:.3g} a record, too fine for the ledger's {PLACES} places.")
        return kept, False

    def _convert(self, amount: str, to: str, place: str) -> Decimal:
        try:
            conversion = units.convert(amount, to, task=self.data.task, language=self.data.language)
        except InputError as error:
            raise InputError(f"{place}: {error}") from None
        self.assumptions |= dict.fromkeys(conversion.assumptions)
        return conversion.value
