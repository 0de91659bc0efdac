"""The command as built for aarch64 gives this machine's results. `make test-arm` runs these under qemu-user.

They go through what differs there: the readers without x86's vectors, a char that is unsigned, and a long
double of 113 bits.
"""

import gzip
import os
import subprocess
from pathlib import Path

import pytest
from harness import DATA, ROOT, Fereg, Json, assert_same_results, need, parse_json_lines

FITS = [
    ("cigar.csv", "sales ~ ndi + fe(state) + fe(year)", "--cluster", "state", "--weights", "pop"),
    ("cigar.csv", "log(sales) ~ log(ndi) | state[year] + year | log(price) ~ log(pimin)", "--iv-tests"),
    ("empluk.csv", "emp ~ wage | firm", "--by", "sector", "--vcov", "robust"),
    ("empluk.csv", "emp ~ log(wage) | firm + year", "--family", "poisson", "--cluster", "firm"),
    ("empluk.csv", "reghdfe emp L.wage i.year if sector != 5, absorb(firm)", "--panel", "firm,year"),
    ("empluk.csv", "wage ~ emp | firm + year", "--cluster", "sector", "--bootstrap", "emp"),
]


def fits_on_arm(*arguments: object) -> list[Json]:
    need("qemu-aarch64")
    command = ["qemu-aarch64", os.environ["FEREG_ARM"], "--format", "json", *map(str, arguments)]
    return parse_json_lines(subprocess.check_output(command, cwd=ROOT, text=True))


@pytest.mark.parametrize("fit", FITS, ids=lambda fit: fit[1])
def test_fit(release: Fereg, fit: tuple[str, ...]) -> None:
    arguments = (DATA / fit[0], *fit[1:], "--threads", 3, "--device", "cpu")
    assert_same_results(fits_on_arm(*arguments), release.fits(*arguments), 1e-8)


def test_a_packed_file_with_accents_and_long_numbers(release: Fereg, tmp_path: Path) -> None:
    towns = ["Zürich", '"Łódź, PL"', " Århus", "東京", "Évry\u00a0"]
    lines = [
        f"{row * 7919 % 1009 / 7 + row % 5!r},{row * 104729 % 997 / 3e5:.17e},{towns[row % 5]},ü{row % 701}\n"
        for row in range(50_000)
    ]
    path = tmp_path / "towns.csv.gz"
    path.write_bytes(gzip.compress(("größe,x,town,firm\n" + "".join(lines)).encode(), 1))
    arguments = (path, "größe ~ x + town | firm", "--cluster", "firm", "--threads", 3, "--device", "cpu")
    assert_same_results(fits_on_arm(*arguments), release.fits(*arguments), 1e-8)
