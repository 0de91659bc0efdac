"""A mistake in an option or a prefix is named as what it is."""

import pytest

DATA = "y,x,z,id\n" + "".join(f"{i * i % 7},{i % 5},{i % 3},{i}\n" for i in range(30))


@pytest.mark.parametrize(
    ("arguments", "status", "cause"),
    [
        (["y ~ x", "--cluster", "ntile(id,10)"], 2, "factor(...), or name it with --define"),
        (["y ~ x", "--by", "round(z)"], 2, "factor(...), or name it with --define"),
        (["--describe", "x z"], 2, "with commas between"),
        (["xi, noomit: reg y i.z"], 2, "options of xi"),
        (["y ~ d", "--define", "d=x/3", "--permute", "d"], 1, "--permute need"),
    ],
)
def test_the_message_names_the_cause(fereg, arguments, status, cause):
    assert cause in fereg.fails("-", *arguments, input=DATA, status=status)


def test_a_column_may_be_named_like_a_call(fereg):
    assert fereg.fit("-", "y ~ x", "--cluster", "f(id)", input=DATA.replace("id", "f(id)"))["n_obs"] == 30
