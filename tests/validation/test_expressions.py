from concurrent.futures import ThreadPoolExecutor

import pytest

from apps.validation import cel_evaluator
from apps.validation.expressions import ExpressionError, check, evaluate, holds

VARIABLES = {
    "input": {"whole": 500, "part": 900.5, "text": "hé😀", "none": None, "huge": 10**30, "items": [{"n": 1}, {}]},
    "succeeded": ["verify"],
}


@pytest.mark.parametrize(
    "source",
    [
        "input.whole == 500.0 && input.part > 500 && 500 < input.part && input.huge > 1",
        "input.whole in [500.0] && [1, {'a': 2}] == [1.0, {'a': 2.0}]",
        "input.whole + 0.5 == 500.5 && input.part * 2 == 1801 && 1999 / 100 == 19.99 && -7 % 3 == -1",
        "size(input.text) == 3 && input.text.size() == 3",
        "has(input.none) && !has(input.missing) && input.none == null && input.whole != null",
        "input.missing > 1 || true",
        "has(input.missing) ? input.missing > 1 : true",
        "!(has(input.missing) && input.missing > 1)",
        "!('refund' in succeeded) && 'text' in input",
        "input.whole != '500' && true != 1",
        "input.items.exists(item, has(item.n) && item.n == 1.0)",
        "' A '.trim().lowerAscii() + 'b' == 'ab' && 'abc'.matches('^a') && 'abc'.contains('b')",
        "timestamp('2024-01-02T00:00:00Z') - duration('1h') > timestamp('2024-01-01T00:00:00Z')",
    ],
)
def test_it_holds(source):
    check(source, list(VARIABLES))
    assert holds(source, VARIABLES)


@pytest.mark.parametrize(
    ("source", "reason"),
    [
        ("input.missing > 500", "no field 'missing'"),
        ("!(input.missing > 500)", "no field 'missing'"),
        ("input.missing > 500 && input.gone > 1", None),
        ("input.missing > 500 ? true : false", None),
        ("size([input.missing]) == 1", "missing"),
        ("input.missing.contains('a')", "missing"),
        ("input.items.all(item, item.n > 0)", None),
        ("size(input.items.filter(item, item.n > 0)) > 0", None),
        ("size(input.items.map(item, item.n)) > 0", None),
        ("input.text > 500", "mixes kinds"),
        ("size(input.none) == 0", "no size"),
        ("'h' in input.text", "contains"),
        ("1 / 0 > 1", "zero"),
        ("input.text.matches('(')", "regular expression"),
        ("input.whole", "500, not true or false"),
        ("1 +", "does not parse"),
        ("(" * 1500 + "true" + ")" * 1500, "recursion"),
        ("1" * 4001, "longer than"),
    ],
    ids=lambda value: str(value)[:40],
)
def test_it_is_an_error(source, reason):
    with pytest.raises(ExpressionError, match=reason):
        holds(source, VARIABLES)


@pytest.mark.parametrize(
    ("source", "result"),
    [
        ("[7 / 2, 8 / 2, -7 / 2, 8.0 / 2]", [3.5, 4, -3.5, 4.0]),
        ("[7 % 3, 7 % -3, -7 % 3, 7.5 % 2]", [1, 1, -1, 1.5]),
        ("[1 + 2, 1 + 0.5, 3 - 1, 3 - 0.5, 2 * 3, 2 * 1.5]", [3, 1.5, 2, 2.5, 6, 3.0]),
        ("['a' + 'b', [1] + ['x']]", ["ab", [1, "x"]]),
        ("9223372036854775807 + 1", 9.223372036854776e18),
        ("[1 < 1.0, 1 <= 1.0, 1 > 1.0, 1 >= 1.0, 'B' < 'a', 'b' >= 'a']", [False, True, False, True, True, True]),
        ("[1 == true, 0 != false, 1 == '1', null == null, [true] == [1]]", [False, True, False, True, False]),
        ("[1 in [1.0], true in [1], 'a' in {'a': 1}, 1 in {'a': 1}]", [True, False, True, False]),
        ("[size('é😀'), size([1]), size({'a': 1}), size(b'abc')]", [2, 1, 1, 3]),
        ("['xaby'.matches('ab'), 'xab'.matches('^ab'), 'é'.matches(r'^\\pL$')]", [True, False, True]),
        ("['Éa'.lowerAscii(), 'éA'.upperAscii(), ' a b\\n'.trim()]", ["éa", "ÉA", "a b"]),
        ("['a,b,c'.split(','), 'a,b,c'.split(',', 1), ' a  b'.split()]", [["a", "b", "c"], ["a", "b,c"], ["a", "b"]]),
        ("['aaa'.replace('a', 'b'), 'aaa'.replace('a', 'b', 1)]", ["bbb", "baa"]),
        ("['ab'.startsWith('a'), 'ab'.endsWith('a'), 'ab'.contains('b')]", [True, False, True]),
        ("[[1, 2].map(n, n * 2), [1, 2].filter(n, n > 1), [1, 2].exists_one(n, n > 0)]", [[2, 4], [2], False]),
        ("[int('7'), int(7.9), double('1.5'), string(7)]", [7, 7, 1.5, "7"]),
        ("{1: timestamp('2024-01-02T00:00:00Z')}", {"1": "2024-01-02T00:00:00Z"}),
    ],
)
def test_the_dialect_is_frozen(source, result):
    assert repr(evaluate(source, {})) == repr(result)  # so that 4 is not 4.0, and 1 is not true


def test_results_are_plain_json():
    result = evaluate("{'a': [true, 1, 1.5, 'x', null]}", {})
    assert repr(result) == "{'a': [True, 1, 1.5, 'x', None]}"


def test_threads_share_an_expression_and_not_its_variables():
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(lambda n: evaluate("n * 2", {"n": n}), range(100))) == list(range(0, 200, 2))


@pytest.mark.parametrize(
    ("value", "iso"),
    [
        (1700000000, "2023-11-14T22:13:20Z"),
        ("1700000000", "2023-11-14T22:13:20Z"),
        (1700000000000, "2023-11-14T22:13:20Z"),
        ("2024-01-02", "2024-01-02"),
        ("20240102", "2024-01-02"),
        ("2024/01/02 10:00", "2024-01-02T10:00:00"),
        ("March 5, 2024", "2024-03-05"),
        ("5 Mar 2024", "2024-03-05"),
        ("01.02.2024", "2024-02-01"),
        ("13/02/2024", "2024-02-13"),
        ("02/13/2024", "2024-02-13"),
        ("5 Mar 2024 10:00 PST", "2024-03-05T10:00:00-08:00"),
        ("Tue, 05 Mar 2024 00:00:00 GMT", "2024-03-05T00:00:00Z"),
        ("Tue Mar 05 2024 10:00:00 GMT+0200 (Eastern European Time)", "2024-03-05T10:00:00+02:00"),
    ],
)
def test_iso_date(value, iso):
    assert evaluate("iso_date(value)", {"value": value}) == iso


@pytest.mark.parametrize(
    "value", ["01/02/2024", "March 2024", "March 5", "10:00", "5 Mar 2024 10:00 IST", "soon", "", None, True, 10**30]
)
def test_iso_date_never_guesses(value):
    with pytest.raises(ExpressionError, match=r"ambiguous|not a date"):
        evaluate("iso_date(value)", {"value": value})


@pytest.mark.parametrize(
    "source",
    [
        "lines.all(line, line.amount > 0)",
        "lines.exists(line, line.amount > 0)",
        " && ".join(["lines[0].amount > 0"] * 40),
        " || ".join(["lines[0].amount > 0"] * 40),
    ],
    ids=["all", "exists", "and", "or"],
)
def test_many_errors_are_one_that_names_the_field(source):
    with pytest.raises(ExpressionError, match=r"^there is no field 'amount'$"):
        evaluate(source, {"lines": [{"sku": "a"}] * 60})


def test_one_item_decides_among_many_errors():
    lines = {"lines": [{}] * 40 + [{"amount": 0}] + [{}] * 40}
    assert evaluate("[lines.all(line, line.amount > 0), lines.exists(line, line.amount == 0)]", lines) == [False, True]


@pytest.mark.parametrize(
    "source",
    [
        "text.replace('', text)",
        "[text]" + ".map(x, x + x)" * 40,
        "[text]" + ".map(x, [x, x])" * 40,
        "[text]" + ".map(x, {'a': x, 'b': x})" * 40,
        "text.split('a').map(x, text)",
    ],
    ids=range(5),
)
def test_an_expression_that_builds_too_much_has_no_value(source):
    with pytest.raises(ExpressionError, match="more than 20,000,000 characters"):
        evaluate(f"has({source}) || true", {"text": "a" * 100_000})


def test_what_is_built_and_dropped_does_not_add_up():
    assert holds("items.all(item, (text + text).contains('a'))", {"text": "a" * 1_000_000, "items": [1] * 30})


def test_an_expression_that_takes_too_long_has_no_value(monkeypatch):
    monkeypatch.setattr(cel_evaluator, "MAX_SECONDS", 0.05)
    with pytest.raises(ExpressionError, match=r"takes more than 0\.05 seconds"):
        evaluate("n.all(a, n.all(b, n.all(c, true))) || true", {"n": list(range(1000))})
