"""fereg against the answers of fixest 0.14.2 that `make compare COMPARE_FLAGS=--store` kept."""

import json

from answers import STORED, Answer, batch_line, difference, from_fereg
from draws import panel_text


def test_random_formulas_agree_with_fixest(fereg, tmp_path):
    stored = [json.loads(line) for line in STORED.read_text().splitlines()]
    (tmp_path / "panel.csv").write_text(panel_text())
    lines = [batch_line(formula, options) for formula, options, _, _ in stored]
    fits = fereg.fits(tmp_path / "panel.csv", "--device", "cpu", "--batch", "-", input="".join(lines))
    found = {
        line: difference(from_fereg(fit), Answer(*answer[2:]))
        for line, fit, answer in zip(lines, fits, stored, strict=True)
    }
    assert len(found) > 250
    assert {line: complaint for line, complaint in found.items() if complaint} == {}
