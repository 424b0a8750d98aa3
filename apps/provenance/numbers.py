"""How numbers, amounts and percentages are written, and what they are worth."""

import re
import string
from functools import lru_cache
from typing import NamedTuple

PERCENT = frozenset({"%"})

_CODES = (
    "AED AUD BRL CAD CHF CNY CZK DKK EUR GBP HKD HUF IDR ILS INR JPY KRW MXN NOK NZD PLN RON RUB SEK SGD THB TRY TWD "
    "UAH USD ZAR"
)
# A sign or a word may stand for several currencies.
_NAMES = {
    "€ euro euros": "EUR",
    "$ dollar dollars": "USD AUD BRL CAD HKD MXN NZD SGD TWD",
    "us$ us-dollar": "USD",
    "£": "GBP",
    "¥": "JPY CNY",
    "yen": "JPY",
    "yuan rmb": "CNY",
    "₹ rupees": "INR",
    "franken francs": "CHF",
    "zł": "PLN",
    "kr kronen": "DKK NOK SEK CZK",
}
CURRENCIES = {code.lower(): frozenset({code}) for code in _CODES.split()} | {
    name: frozenset(codes.split()) for names, codes in _NAMES.items() for name in names.split()
}
_SCALES = {
    name: scale
    for names, scale in {
        "k tsd thousand tausend": 1e3,
        "m mn mio mill million millions millionen": 1e6,
        "b bn mrd billion billions milliarde milliarden": 1e9,
        "tn trillion billionen": 1e12,
    }.items()
    for name in names.split()
}
_UNITS = {
    "en": "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen "
    "seventeen eighteen nineteen",
    "de": "null eins zwei drei vier fünf sechs sieben acht neun zehn elf zwölf dreizehn vierzehn fünfzehn sechzehn "
    "siebzehn achtzehn neunzehn",
}
_TENS = {
    "en": "twenty thirty forty fifty sixty seventy eighty ninety hundred",
    "de": "zwanzig dreißig vierzig fünfzig sechzig siebzig achtzig neunzig hundert",
}


def _spelled() -> dict[str, int]:
    units, tens = ({language: words.split() for language, words in table.items()} for table in (_UNITS, _TENS))
    spelled = {"dozen": 12, "dutzend": 12}
    for language in units:
        spelled |= {word: value for value, word in enumerate(units[language])}
        spelled |= {word: 10 * value for value, word in enumerate(tens[language], 2)}
    for ten in range(8):
        for unit in range(1, 10):
            value = 20 + 10 * ten + unit
            spelled[f"{tens['en'][ten]}-{units['en'][unit]}"] = value
            spelled[f"{units['de'][unit].replace('eins', 'ein')}und{tens['de'][ten]}"] = value
    return spelled


SPELLED = _spelled()

_GAP = "[ \xa0\u202f]?"
_SIGN = r"US\$|[€$£¥₹]"
_CODE = "|".join(_CODES.split())
_WORD = "|".join(sorted((name for name in CURRENCIES if name[-1].isalpha() and name != "try"), key=len, reverse=True))
_CURRENCY = rf"(?:{_SIGN}|(?:TRY|(?i:{_WORD}))(?![^\W\d]))"
_LONG_SCALE = "|".join(sorted((name for name in _SCALES if len(name) > 1), key=len, reverse=True))

CURRENCY = re.compile(rf"{_SIGN}|(?<![^\W_])(?:TRY|(?i:{_WORD}))(?![^\W_])")
_LAST_OF_A_CURRENCY = frozenset("€$£¥₹" + string.ascii_uppercase)
_CURRENCY_BEFORE = re.compile(rf"({_SIGN}|\b(?:{_CODE})){_GAP}-?\Z")
NUMBER = re.compile(
    rf"""(?=\d)(?P<digits>
        \d{{1,3}}(?:['’\xa0\u202f\u2009]\d{{3}}){{1,5}}(?:[.,]\d+)?(?!\d)
        # A plain space more often stands between two numbers.
      | \d{{1,3}}(?:\ \d{{3}}){{1,5}}(?:(?<=000)(?!\d)|(?:[.,]\d\d)?(?={_GAP}{_CURRENCY}))
      | \d+(?:[.,]\d+)*
    )
    (?:[.,][-–](?!\d))?
    (?P<scale>(?:{_GAP}(?:(?i:mio|mrd|tsd|mill)\.(?={_GAP}{_CURRENCY})|(?i:{_LONG_SCALE})|[kM])|[KmB])(?![\w-]))?
    (?:{_GAP}(?:(?P<percent>%|(?i:percent|per\ cent|prozent)\b)|(?P<currency>{_CURRENCY})(?!\d)))?
    """,
    re.VERBOSE,
)
_PLAIN = re.compile(r"\d{1,15}(?:\.\d\d?)?")
_GROUPED = re.compile(r"[1-9]\d{0,2}(?:(?:,\d\d)*(?:,\d{3})+|(?:\.\d{3})+)")
_LONGEST = 15  # a float holds no more digits, and anything longer is an id


class Value(NamedTuple):
    amount: float
    step: float  # what its last digit is worth, and so how finely it was rounded


def currency_before(text: str, start: int, end: int) -> re.Match[str] | None:
    """The sign or code with which that stretch ends."""
    if _LAST_OF_A_CURRENCY.isdisjoint(text[max(end - 3, 0) : end]):  # far quicker than the search
        return None
    return _CURRENCY_BEFORE.search(text, max(start, end - 5), end)


@lru_cache(maxsize=4096)
def values(digits: str, scale: str = "") -> tuple[Value, ...]:
    """What the digits may mean, the likelier first: 1.299 has two meanings, and 2.3.1 has none."""
    if not scale and _PLAIN.fullmatch(digits):  # most are, and a table has thousands
        return (Value(float(digits), 10.0 ** -len(digits.partition(".")[2])),)
    digits = re.sub(r"[^\d.,]", "", digits)
    if len(re.sub(r"\D", "", digits.partition(".")[0])) > _LONGEST:
        return ()
    factor = _SCALES.get(scale.strip(" .\xa0\u202f").lower(), 1)
    found = []
    if digits.isdecimal() or _GROUPED.fullmatch(digits):
        found.append(Value(float(re.sub(r"\D", "", digits)) * factor, factor))
    if parts := re.fullmatch(r"(.+)([.,])(\d+)", digits):
        whole, mark, fraction = parts.groups()
        if whole.isdecimal() or (mark not in whole and _GROUPED.fullmatch(whole)):
            amount = float(re.sub(r"\D", "", whole) + "." + fraction)
            found.append(Value(round(amount * factor, 9), factor * 10.0 ** -len(fraction[:9])))
    return tuple(value for value in found if value.amount < 10**24)
