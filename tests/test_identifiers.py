"""Which cells are one level, and which columns are text."""

import dense
import numpy as np
import pytest
from panels import assert_fit, by_term

Y, X = np.random.default_rng(3).normal(size=(2, 96))


def table(spellings, name="id"):
    """The spellings take turns."""
    cells = (spellings[i % len(spellings)] for i in range(len(Y)))
    return f"y,x,{name}\n" + "".join(f"{y},{x},{cell}\n" for y, x, cell in zip(Y, X, cells, strict=True))


def assert_levels(fereg, spellings, levels, *options):
    """Gives the messages. A level of None is missing."""
    arguments = ["-", "y ~ x | id", *options]
    level = np.resize([-1 if level is None else level for level in levels], len(Y))
    used = level >= 0
    expected = dense.fit(dense.Model(Y[used], {"x": X[used]}, [dense.Effect(level[used])]))
    assert_fit(fereg.fit(*arguments, input=table(spellings)), expected)
    return fereg.ok(*arguments, input=table(spellings)).stderr


@pytest.mark.parametrize(
    ("spellings", "levels"),
    [
        (["7.0", "7", "7.00", "8", "-8", "-8.0"], [0, 0, 0, 1, 2, 2]),
        (["1e+05", "100000", "1.0E5", "1e+06", "-0.0", "0"], [0, 0, 0, 1, 2, 2]),
        (["1e+18", str(10**18), str(10**18 + 1), f"{10**18 + 1}.0"], [0, 0, 1, 1]),
        (["7", "7.0", "a1", "b1", "c1", "d1", "e1", "f1", "12e3", "12000", "g1", "h1"], [0, *range(11)]),
    ],
)
def test_spellings_of_a_whole_number_are_joined(fereg, spellings, levels):
    messages = assert_levels(fereg, spellings, levels)
    assert "joined" in messages and "warning" not in messages
    assert assert_levels(fereg, spellings, range(len(spellings)), "--as-text", "id") == ""


@pytest.mark.parametrize("pair", [("007", "7"), ("1.1", "1.10"), ("+7", "7"), ("07", "007"), ("0e123", "0")])
def test_other_spellings_are_ambiguous(fereg, pair):
    message = fereg.fails("-", "y ~ x | id", input=table([*pair, "3"]), status=1)
    assert f"'{pair[0]}' and '{pair[1]}'" in message
    assert "--as-text id" in message and "factor(id + 0)" in message
    assert_levels(fereg, [*pair, "3"], [0, 1, 2], "--as-text", "id")


@pytest.mark.parametrize(
    "spellings", [["01", "02", "10"], ["1.0", "2.0"], ["1", "2A", "2B", "3"], ["..", "a"]]
)
def test_ordinary_identifiers_get_no_message(fereg, spellings):
    assert assert_levels(fereg, spellings, range(len(spellings))) == ""


@pytest.mark.parametrize("mark", ["other", "?"])
def test_a_word_among_numbers_stays_a_level_with_a_warning(fereg, mark):
    messages = assert_levels(fereg, ["1", "2", mark], [0, 1, 2])
    assert "line 4" in messages and f"--na '{mark}'" in messages
    assert assert_levels(fereg, ["1", "2", mark], [0, 1, None], "--na", mark) == ""


def test_as_text_keeps_namibia_and_makes_dummies(fereg):
    assert_levels(fereg, ["US", "NA", "", "ZA"], [0, 1, None, 2], "--as-text", "id")
    for spellings, formula, options, terms in [
        (["1", "2"], "y ~ id", ["--as-text", "id"], ["id::2"]),
        (["1.0", "2.0"], "y ~ i(id)", ["--as-text", "id"], ["id::2.0"]),
        (["1.0", "2.0", "2.5"], "y ~ i(id)", [], ["id::2", "id::2.5"]),
    ]:
        assert list(by_term(fereg.fit("-", formula, *options, input=table(spellings))))[1:] == terms


def test_composed_and_decomposed_letters_are_one_level(fereg):
    pairs = ["é", "e\u0301", "ǎ", "a\u030c", "ṣ", "s\u0323", "ậ", "a\u0302\u0323", "Å", "\u212b"]
    assert_levels(fereg, [*pairs, "한", "\u1112\u1161\u11ab"], np.arange(12) // 2)


def test_windows_1252_is_the_same_text(fereg):
    content = table(["€Š", "mark"]).encode().replace(b"mark", "€Š".encode("cp1252"), 9)
    assert fereg.fit("-", "y ~ x", "--if", "id == '€Š'", input=content)["n_obs"] == 48 + 9


@pytest.mark.parametrize(("name", "typed"), [("Ș", "ș"), ("ΟΔΟΣ", "οδος"), ("Ǎ", "a\u030c"), ("ＩＤ", "id")])  # noqa: RUF001
def test_a_name_is_found_in_any_case(fereg, name, typed):
    assert fereg.fit("-", f"y ~ x | `{typed}`", input=table(["a", "b"], name))["df_absorbed"] == 2


@pytest.mark.parametrize(
    "pattern", ["1.{} e", "1.{}p", "1{} (p)", "1.{} bep", "1.{}†", "1.{} [1]", "1{} (12)"]
)
def test_numbers_with_flags_are_no_categories(fereg, pattern):
    content = table([pattern.format(i) for i in range(24)])
    message = fereg.fails("-", "y ~ x + id", input=content, status=1)
    assert "line 2, column id" in message and "flag" in message
    assert len(by_term(fereg.fit("-", "y ~ factor(id)", input=content))) == 24


@pytest.mark.parametrize(
    "spellings", [["1 no", "2 yes"], ["1st", "2nd"], ["18-24", "65+"], ["2020Q1", "2020Q2"]]
)
def test_categories_may_begin_with_a_number(fereg, spellings):
    assert list(by_term(fereg.fit("-", "y ~ id", input=table(spellings))))[1:] == [f"id::{spellings[1]}"]


@pytest.mark.parametrize("formula", ["y ~ id", "y ~ id + fe(one)", "y ~ i(one, id)"])
def test_numbers_kept_as_text_make_dummies(fereg, formula):
    text = table(["1,1", "2,1", "5,1"], "id,one")
    means = Y.reshape(-1, 3).mean(axis=0)
    fit = fereg.fit("-", formula, "--as-text", "id", input=text)
    assert list(by_term(fit).values())[-2:] == pytest.approx(means[1:] - means[0])


@pytest.mark.parametrize(("spellings", "reference"), [(["1.0", "2.0"], "2.0"), (["a", "\u00e9"], "e\u0301")])
def test_a_reference_may_be_spelled_otherwise_than_its_level(fereg, spellings, reference):
    fit = fereg.fit("-", f'y ~ i(id, ref="{reference}")', input=table(spellings))
    assert by_term(fit)["(Intercept)"] == pytest.approx(Y[1::2].mean())
