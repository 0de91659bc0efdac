"""--shard: how a run is split, and which sets of shares --report refuses."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from harness import DATA, ROOT, Fereg, Json, environment, need

CIGAR = DATA / "cigar.csv"


def shares(fereg: Fereg, count: int, *arguments: object) -> list[list[Json]]:
    return [fereg.fits(*arguments, "--shard", f"{share}/{count}") for share in range(1, count + 1)]


def numbers(parts: list[list[Json]]) -> list[list[int]]:
    return [[fit["model"] for fit in part] for part in parts]


def test_models_that_share_work_stay_together(fereg):
    run = [CIGAR, "c(sales, price, pop) ~ ndi | sw(state + year, year)", "cpi ~ ndi | year + state"]
    assert numbers(shares(fereg, 2, *run)) == [[1, 3, 5, 7], [2, 4, 6]]


def test_a_group_is_cut_rather_than_leave_a_share_idle(fereg):
    run = [CIGAR, "c(sales, price, pop, cpi) ~ ndi | state"]
    assert numbers(shares(fereg, 2, *run)) == [[1, 2], [3, 4]]
    assert numbers(shares(fereg, 5, *run)) == [[1], [2], [3], [4], []]


def test_a_large_group_is_cut_to_even_the_shares(fereg):
    run = [CIGAR, *["sales ~ ndi | state"] * 99, "sales ~ ndi | year"]
    assert sorted(map(len, shares(fereg, 3, *run))) == [33, 33, 34]


@pytest.mark.parametrize("threads", [1, 4, 40])
def test_levels_are_shared_out_and_all_results_keep_their_numbers(fereg, tmp_path, threads):
    batch = tmp_path / "models.txt"
    batch.write_text(
        "sales ~ 1 | price ~ pimin --first-stage\nc(sales, pop) ~ ndi --by year\nsales ~ ndi | year\n"
    )
    run = [CIGAR, "--batch", batch, "--threads", threads]

    def names(fits: list[Json]) -> list[object]:
        return sorted((fit["model"], fit["outcome"], fit.get("by", {}).get("level")) for fit in fits)

    parts = shares(fereg, 4, *run)
    assert names([fit for part in parts for fit in part]) == names(fereg.fits(*run))
    assert [sum("by" in fit for fit in part) for part in parts] == [15] * 4


def test_a_share_reads_only_its_own_columns(fereg, tmp_path):
    """Reading the text of h, which is not UTF-8, brings a note."""
    path = tmp_path / "data.csv"
    rows = "".join(f"{i % 7},{i % 5},{i % 2},é{i % 3}\n" for i in range(30))
    path.write_text("y,x,g,h\n" + rows, encoding="latin-1")
    noted = ["1252" in fereg.ok(path, "y ~ x | sw(g, h)", "--shard", f"{k}/2").stderr for k in (1, 2)]
    assert noted == [False, True]


def test_a_share_has_its_numbers_in_tables_and_a_header_in_csv(fereg):
    run = [CIGAR, "sales ~ ndi | sw(state, year)", "--shard", "2/2"]
    assert "(2)" in fereg.ok(*run).stdout
    assert [line[:2] for line in fereg.ok(*run, "--format", "csv").stdout.splitlines()] == ["mo", "2,"]


@pytest.mark.parametrize("value", ["0/2", "3/2", "1", "1/", "/2", "1/2/3", "1.5/2", "1/10001", ""])
def test_wrong_shares(fereg, value):
    assert "--shard takes" in fereg.fails(CIGAR, "sales ~ ndi", "--shard", value, status=2)


def test_a_session_has_no_shares(fereg):
    assert "--interactive" in fereg.fails(CIGAR, "--interactive", "--shard", "1/2", status=2)


# ---- Sets of shares ----

RUN = ["sales ~ ndi", "--by", "year", "--if", "year < 75", "--format", "json"]


@pytest.fixture(scope="module")
def parts(fereg):
    return [fereg.ok(CIGAR, *RUN, "--shard", f"{share}/4").stdout for share in range(1, 5)]


def refusal(fereg: Fereg, folder: Path, *texts: str) -> str:
    paths = [folder / f"{number}.json" for number in range(1, len(texts) + 1)]
    for path, text in zip(paths, texts, strict=True):
        path.write_text(text)
    message = fereg.fails("--report", *paths, "-o", folder / "table.txt", status=1)
    assert not (folder / "table.txt").exists()
    return message.removeprefix("fereg: ").replace(f"{folder}/", "")


def test_shares_may_come_in_one_stream(fereg, parts):
    fits = fereg.fits("--report", "-", input="".join(reversed(parts)))
    assert [(fit["model"], fit["by"]["level"]) for fit in fits] == [(n, str(62 + n)) for n in range(1, 13)]
    assert not any("shard" in fit for fit in fits)


def test_missing_shares_are_named(fereg, tmp_path, parts):
    assert refusal(fereg, tmp_path, *parts[:3], "") == "share 4 is missing; run --shard 4/4 again"
    assert (
        refusal(fereg, tmp_path, parts[1]) == "shares 1,3-4 are missing; run --shard K/4 again for K = 1,3-4"
    )
    message = fereg.fails("--report", tmp_path / "absent.json", "-", input="".join(parts[1:]), status=1)
    assert "absent.json" in message and message.endswith("run --shard 1/4 again")


def test_a_share_that_is_cut_anywhere_is_named(fereg, tmp_path, parts):
    a, b, c = parts[1].splitlines(keepends=True)
    for cut in (a + b, a + c, b + c, a + b + c[:99], a[:99]):
        message = refusal(fereg, tmp_path, parts[0], cut, *parts[2:])
        assert "cut short" in message and message.endswith("run --shard 2/4 again")


def test_a_repeated_share_is_named(fereg, tmp_path, parts):
    message = refusal(fereg, tmp_path, *parts, parts[2])
    assert message == "share 3 is repeated; give each of one run's 4 shares once"


@pytest.mark.parametrize("other", [["--vcov", "robust"], ["--na", "93.9"], ["--shard", "1/5"], ["pop ~ ndi"]])
def test_a_share_of_other_models_is_named(fereg, tmp_path, parts, other):
    stranger = fereg.ok(CIGAR, *RUN, "--shard", "1/4", *other).stdout
    message = refusal(fereg, tmp_path, stranger, *parts[1:])
    assert message.startswith("share 1 is of another run") and message.endswith("run --shard 1/4 again")


def test_the_data_count_by_their_content(fereg, tmp_path, parts):
    copy = Path(shutil.copy(CIGAR, tmp_path / "copy.csv"))
    first = fereg.ok(copy, *RUN, "--shard", "1/4", "--threads", 1, "--device", "cpu").stdout
    fereg.ok("--report", "-", input=first + "".join(parts[1:]))
    copy.write_text(CIGAR.read_text().replace("93.9", "93.8"))
    first = fereg.ok(copy, *RUN, "--shard", "1/4").stdout
    assert "share 1 is of another run" in refusal(fereg, tmp_path, first, *parts[1:])


def test_shares_do_not_mix_with_a_whole_run(fereg, tmp_path, parts):
    assert "another run" in refusal(fereg, tmp_path, *parts, fereg.ok(CIGAR, *RUN).stdout)


def test_a_share_that_fits_nothing_still_leaves_its_file(fereg, tmp_path):
    run = [CIGAR, "sales ~ ndi", "--if", "year > 99", "--format", "json"]
    assert fereg(*run, "--shard", "1/2", "-o", tmp_path / "1.json").returncode == 1
    fereg.ok(*run, "--shard", "2/2", "-o", tmp_path / "2.json")
    (fit,) = fereg.fits("--report", tmp_path / "2.json", tmp_path / "1.json", status=1)
    assert "no rows" in fit["error"]


# ---- The guide ----


def test_the_guides_line_for_gnu_parallel(fereg, tmp_path):
    need("parallel")
    page = (ROOT / "docs/clusters.md").read_text()
    (models,) = re.findall(r"```text\n(# models.txt\n.*?)```", page, re.DOTALL)
    (script,) = re.findall(r"```sh\n(parallel .*?)```", page, re.DOTALL)
    (tmp_path / "models.txt").write_text(models)
    shutil.copytree(DATA, tmp_path / "data")
    path = f"{fereg.path.parent}{os.pathsep}{os.environ['PATH']}"
    settings = environment({"PATH": path, "HOME": str(tmp_path)})
    done = subprocess.run(["bash", "-e", "-c", script], cwd=tmp_path, env=settings, capture_output=True)
    assert done.returncode == 0, done.stderr
    assert done.stdout.decode() == fereg.ok(DATA / "counties.csv", "--batch", tmp_path / "models.txt").stdout
