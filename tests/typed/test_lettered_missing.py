"""On a Stata line, .a to .z are larger than the plain missing value, as in Stata."""

import pytest
from stata_writer import TYPES, stata_file
from typed_panel import Column

# The stored values of . and .a, from Stata's description of the format.
FIRST_MISSING = {
    "byte": [101, 102],
    "int": [32741, 32742],
    "long": [2147483621, 2147483622],
    "float": [2.0**127, 2.0**127 * (1 + 2**-12)],
    "double": [2.0**1023, 2.0**1023 * (1 + 2**-12)],
}
ROWS = {"z != .": 50, "z == .": 10, "z > .": 20, "z < .": 30, ". >= z": 40, "z + 0 == .": 30, "mi(z)": 30}
X, Y = [row % 7 for row in range(60)], [row**2 % 11 for row in range(60)]


@pytest.mark.parametrize("kind", ["text", *FIRST_MISSING])
def test_a_comparison_with_the_full_stop_tells_them_apart(fereg, tmp_path, kind):
    path = tmp_path / "data"
    if kind == "text":
        cells = zip(Y, X, ["1", "2", "3", ".", ".a", ".z"] * 10, strict=True)
        path.write_text("y,x,z\n" + "".join(f"{y},{x},{z}\n" for y, x, z in cells))
    else:
        z = [1, 2, 3, *FIRST_MISSING[kind], TYPES[kind][3]] * 10
        path.write_bytes(stata_file([Column("y", "int", Y), Column("x", "int", X), Column("z", kind, z)]))
    fits = fereg.fits(path, *(f"reghdfe y x if {condition}, noabsorb" for condition in ROWS))
    assert [fit["n_obs"] for fit in fits] == list(ROWS.values())
