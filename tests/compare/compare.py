"""Fits random formulas with fereg and with fixest, and prints each model on which they differ."""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from answers import STORED, Answer, batch_line, difference, from_fereg, from_fixest
from draws import Model, draw_models, panel_text

STORED_MODELS = 300
MOST_STORED_COEFFICIENTS = 10


def json_lines(command: list[object], text: str, statuses: tuple[int, ...]) -> list[dict[str, Any]]:
    done = subprocess.run(list(map(str, command)), input=text, capture_output=True, text=True)
    if done.returncode not in statuses:
        sys.exit(done.stderr)
    return [json.loads(line) for line in done.stdout.splitlines() if line.startswith("{")]


def ask_fixest(rscript: str, panel: Path, models: list[Model]) -> list[tuple[Model, Answer]]:
    """The models that it fits, with its answers."""
    lines = "".join(json.dumps({"formula": m.r_formula, "arguments": m.arguments}) + "\n" for m in models)
    found = json_lines([rscript, Path(__file__).with_name("fixest.R"), panel], lines, (0,))
    return [
        (model, from_fixest(one)) for model, one in zip(models, found, strict=True) if "refusal" not in one
    ]


def store(answered: list[tuple[Model, Answer]]) -> None:
    small = [pair for pair in answered if len(pair[1].coefficients) <= MOST_STORED_COEFFICIENTS]
    with STORED.open("w") as file:
        for model, answer in small[:STORED_MODELS]:
            rounded = {
                name: [value and float(f"{value:.8g}") for value in values]
                for name, values in answer.coefficients.items()
            }
            print(
                json.dumps([model.formula, model.options, answer.rows, rounded], separators=(",", ":")),
                file=file,
            )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--fereg", default="build/fereg")
    parser.add_argument("--rscript", default="Rscript")
    parser.add_argument("--count", type=int, default=3000, help="how many formulas to draw")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--store", action="store_true", help=f"rewrite {STORED.name}, which the tests read")
    asked = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        panel = Path(folder) / "panel.csv"
        panel.write_text(panel_text())
        answered = ask_fixest(asked.rscript, panel, draw_models(asked.seed, asked.count))
        batch = "".join(batch_line(model.formula, model.options) for model, _ in answered)
        fits = json_lines([asked.fereg, panel, "--format", "json", "--batch", "-"], batch, (0, 1))
    differing = 0
    for (model, answer), fit in zip(answered, fits, strict=True):
        if complaint := fit.get("error") or difference(from_fereg(fit), answer):
            differing += 1
            print(f"{batch_line(model.formula, model.options)}    {complaint}")
    print(f"fixest fitted {len(answered)} of {asked.count} formulas; fereg differs on {differing}")
    if asked.store:
        store(answered)
    return 1 if differing else 0


if __name__ == "__main__":
    sys.exit(main())
