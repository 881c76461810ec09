import json
from decimal import Decimal

import pytest
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st

from acquire.cli import main
from acquire.core import units
from acquire.core.errors import InputError


@pytest.mark.parametrize(
    ("language", "per_token", "per_gb", "per_hour", "per_syllable"),
    [
        ("en", "0.75", 200e6, 228 * 60, "0.73"),
        ("Mandarin", "1", 167e6, 158 * 60, "0.62"),
        ("de-CH", "0.75", 167e6, 179 * 60, "0.59"),
        ("spanish", "0.75", 200e6, 218 * 60, "0.41"),
        ("ja", "1", 111e6, 193 * 60, "0.43"),
        ("ko", "1", 111e6, None, None),
    ],
)
def test_each_language_follows_its_table(language, per_token, per_gb, per_hour, per_syllable):
    for amount, words in {"1 token": per_token, "1 GB": per_gb, "1 h": per_hour, "1 syllable": per_syllable}.items():
        if words is None:
            with pytest.raises(InputError, match="No speech rate is known for Korean"):
                units.convert(amount, "words", language=language)
        else:
            conversion = units.convert(amount, "words", language=language)
            assert (conversion.value, len(conversion.assumptions)) == (Decimal(words), 1)


@pytest.mark.parametrize(
    ("amount", "to", "task", "value", "unit"),
    [
        ("499B tokens", None, "language-model", 374_250_000_000, "words"),
        ("11,940 hours", None, "speech", 163_339_200, "words"),
        ("30GB", None, "speech recognition", 30 * 16 * 13_680, "words"),
        ("30 GB of audio", "hours", None, 480, "hours"),
        ("8 hours", "MB", "speech", 500, "MB"),
        ("1 GB", "tokens", "speech", 291_840, "tokens"),
        ("1.28e6 examples", None, "image-classification", 1_280_000, "images"),
        ("413,915 image-caption pairs", None, "image-captioning", 413_915, "captions"),
        ("36M sentence pairs", None, "translation", 36_000_000, "sentence pairs"),
        ("10 million frames", None, "rl", 10**7, "timesteps"),
        ("60k images", None, "classification", 60_000, "examples"),
        ("5k", None, "text-classification", 5000, "examples"),
        ("1 GiB", "bytes", None, 2**30, "bytes"),
        ("1 kb", "characters", None, 1000, "characters"),
        ("90 min", "h", None, 1.5, "hours"),
        ("3 Mtok", "words", None, 2_250_000, "words"),
    ],
)
def test_conversions(amount, to, task, value, unit):
    conversion = units.convert(amount, to, task=task)
    assert (conversion.value, conversion.unit) == (value, unit)


@pytest.mark.parametrize(
    ("amount", "settings", "message"),
    [
        ("5 images", {"to": "words"}, "Images cannot be converted to words"),
        ("5 images", {"to": "captions"}, "cannot be converted"),
        ("348M words", {"task": "translation"}, "cannot be converted to sentence pairs"),
        ("1 GB", {"to": "words", "task": "image-classification"}, "only text and speech"),
        ("1 GB", {"to": "hours"}, "without a task"),
        ("1 GB", {"to": "words", "language": "fr"}, 'no rates for the language "fr"'),
        ("1 GB", {"to": "wrods"}, 'Did you mean "words"'),
        ("1 GB", {"task": "translatoin"}, 'Did you mean "translation"'),
        ("1 GB", {}, "Say what to convert"),
        ("8B", {"to": "words"}, "bytes or billions"),
        *[(bad, {"to": "words"}, "not an amount") for bad in ("1,5 GB", "0,500 GB", "-1 GB", "", "nan", "1e999999 GB")],
    ],
)
def test_what_cannot_be_known_is_refused(amount, settings, message):
    with pytest.raises(InputError, match=message):
        units.convert(amount, **settings)


MEASURES = st.sampled_from(["words", "tokens", "syllables", "characters", "minutes", "hours", "GB", "MiB"])


@given(st.integers(1, 10**13), MEASURES, MEASURES, st.sampled_from(["speech", "language-model"]))
def test_there_and_back(number, start, end, task):
    there = units.convert(f"{number} {start}", end, task=task).value
    assert float(units.convert(f"{there:e} {end}", start, task=task).value) == pytest.approx(number, rel=1e-12)


@pytest.mark.parametrize(
    ("text", "per", "amount", "per_record"),
    [
        ("$0.02", None, "0.02", True),
        ("1e-05", None, "0.00001", True),
        ("$1,200 each", None, "1200", True),
        ("$5 per 1000 records", "tokens", "0.005", True),
        ("5 USD / 1k", None, "0.005", True),
        ("$3 per image", None, "3", True),
        ("$12 per hour", "minutes", "0.2", False),
        ("$12 an hour", "hours", "12", False),
        ("$0.40 per Mtok", "tokens", "0.0000004", False),
        ("$0.40 per million tokens", "tokens", "0.0000004", False),
        ("$0.40/1M tokens", "Mtok", "0.4", False),
        ("$2/GB", "words", "0.00000001", False),
    ],
)
def test_prices(text, per, amount, per_record):
    price = units.parse_price(text, per=per)
    assert (price.amount, price.per_record) == (Decimal(amount), per_record)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("€0.02", "another currency"),
        ("2 EUR per image", "another currency"),
        ("0,02", "not a price"),
        ("0,025", "not a price"),
        ("-1", "not a price"),
        ("$12 per hour", "needs the size of a record"),
        ("$1 per 0 records", "price of nothing"),
        ("$1 per call", "fee = 1"),
    ],
)
def test_bad_prices(text, message):
    with pytest.raises(InputError, match=message):
        units.parse_price(text, per=None)


def test_records_are_told_from_other_units():
    amounts = ["5k images", "2 million records", "300", "40 GB", "3 hours", "lots"]
    assert [units.is_records(amount) for amount in amounts] == [True] * 3 + [False] * 3


def test_show_rounds_before_it_chooses_a_word():
    assert [units.show(n, "tokens") for n in (999_999_999, 2.5e9, 1, 12_345)] == [
        "1 billion tokens",
        "2.5 billion tokens",
        "1 token",
        "12,345 tokens",
    ]


def test_the_command():
    def size(*arguments):
        return CliRunner().invoke(main, ["size", *arguments])

    assert json.loads(size("40 GB", "--to", "words", "--language", "en", "--json").stdout)["value"] == 8 * 10**9
    assert size("28191", "syllables", "--task", "speech", "--language", "zh").stdout == (
        "About 17,478 words.\nAssumes that 1 syllable of Mandarin Chinese is 0.62 words.\n"
    )
    assert size("1 hour", "--to", "words", "--language", "ko").exit_code == 2
