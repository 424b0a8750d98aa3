"""Seeded damage to fleet files: to their bytes, or to their structure."""

import copy
import json
from pathlib import Path

import yaml

ROOT = Path(__file__).parents[2]
PATHS = [*sorted(ROOT.glob("examples/*.yaml")), ROOT / "apps/fleets/starter.yaml", ROOT / "tests/fleets/every_key.yaml"]
FILES = [path.read_bytes() for path in PATHS]
DOCUMENTS = [yaml.safe_load(content) for content in FILES]

PIECES = [
    *"\0\t\n\r\x1b\x85\xa0\u2028\ufeff\ud83d²٣İ😀 \"'\\#%&*,-./:<>?@[]`{|}~!$()0L",
    *("---\n", "...\n", "%YAML 9.9\n", "%TAG ! x\n", "!!binary ", "!<%ff> ", "&a ", "*a", "<<: ", "? ", ": ", "- "),
    *("|9+\n", '"\\x00"', '"\\ud800"', '"\\U00110000"', "${", "${A}", "://", "[::", "1e999", "-1", "/0", "#9", "\\u"),
]
ODD_VALUES = [
    *(None, True, False, 0, -1, 1.0, 0.5, 2**63, 10**400, 1e308, 5e-324, [], {}, [None], [[]], {"": None}, {"<<": {}}),
    *("", " ", "null", "~", "no", "007", "1_000", "0x1f", "inf", "=", "<<", "inherit", "#", "#/", "#tag", "#/required"),
    *("0 0 31 2 *", "0 0 */29 2 1#5", "0.0001s", "36500d", "a" * 5000, "9" * 5000, "(" * 1500 + "1" + ")" * 1500),
    *(
        "!" * 3000 + "true",
        "[" * 900,
        "(a" * 600,
        "a{99999999999}",
        "[[a]",
        "(?i",
        "http://[",
        "urn:x",
        "a\nb ",
        " a\n",
    ),
    *(f"http://json-schema.org/draft-0{number}/schema#" for number in (3, 4, 7)),
]
SCHEMA_KEYS = ["$ref", "$id", "id", "$schema", "$dynamicRef", "$anchor", "allOf", "not", "const", "format", "extends"]


def mutated(random):
    return _bytes(random) if random.random() < 0.4 else _structure(random)


def _bytes(random):
    content = bytearray(random.choice(FILES))
    for _ in range(random.choice((1, 1, 2, 6))):
        start, other = random.randrange(len(content) + 1), random.choice(FILES)
        source = random.randrange(len(other))
        inserts = (b"", random.randbytes(1), other[source : source + 60], _piece(random).encode(errors="surrogatepass"))
        content[start : start + random.choice((0, 0, 1, 8, 200))] = random.choices(inserts, (1, 1, 1, 4))[0]
    return bytes(content)


def _structure(random):
    document = copy.deepcopy(random.choice([*DOCUMENTS, *DOCUMENTS[-1:] * 3]))
    for _ in range(random.choice((1, 1, 1, 2, 4))):
        holder, key = random.choice(list(_places(document)))
        donor, donor_key = random.choice(_ALL_PLACES)
        value = copy.deepcopy(random.choice([donor[donor_key], random.choice(ODD_VALUES), holder[key]]))
        if isinstance(value, str) and random.random() < 0.5:
            at = random.randrange(len(value) + 1)
            value = value[:at] + _piece(random) + value[at + random.randrange(2) :]
        if random.random() < 0.1:
            del holder[key]
        elif isinstance(holder, dict) and random.random() < 0.3:
            holder[random.choice([str(donor_key), random.choice(SCHEMA_KEYS), key + _piece(random)])] = value
        else:
            holder[key] = value
    text = json.dumps(document, indent=1)
    if random.random() < 0.5:  # without quotes, where YAML gives a word its meaning
        text = "\n".join(line.replace('"', "") if random.random() < 0.02 else line for line in text.splitlines())
    return text.encode()


def _piece(random):
    return random.choice(PIECES) * random.choice((1, 1, 1, 1, 2, 400))


def _places(value):
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from _places(value[key])


_ALL_PLACES = list(_places(DOCUMENTS))
