"""What --device auto makes of a card's speed, on the emulated card."""

import pytest


@pytest.mark.parametrize(("ratio", "chosen"), [(2, "gpu"), (100000, "cpu")])
def test_auto_passes_over_a_card_that_is_slower_than_the_cores(fereg, tmp_path, ratio, chosen):
    if "CUDA on the CPU" not in fereg.ok("--version").stdout:
        pytest.skip("only the emulated card can be slowed")
    path = tmp_path / "long.csv"
    path.write_text("y,x\n" + "1,2\n2,1\n4,4\n" * 100000)
    slowed = {"EMULATE_DOUBLE_RATIO": str(ratio)}
    fits = fereg.fits(path, *["y ~ x"] * 40, "--threads", 1, env=slowed)
    assert {fit["solver"]["device"] for fit in fits} == {chosen}
