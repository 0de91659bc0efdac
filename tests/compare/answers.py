"""fixest's and fereg's answers in one form, and how they differ."""

import math
import re
import shlex
from dataclasses import dataclass
from pathlib import Path
from typing import Any

STORED = Path(__file__).with_name("fixest.jsonl")  # formula, options, N and coefficients
TOLERANCE = 1e-6


@dataclass(frozen=True)
class Answer:
    rows: int
    coefficients: dict[str, list[float | None]]  # by common_name: the estimate and its error


def common_name(name: str) -> str:
    """What both programs' names of a column come to: factor(k)2:x and x:k::2 are k2:x."""
    name = re.sub(r"^fit_|[ '\"]", "", name)
    name = re.sub(r"relevel\(factor\((\w+)\),ref=\w+\)|(?:as\.)?factor\((\w+)\)", r"\1\2", name)
    name = re.sub(r"(poly\([^)]*\))(:(?!:).*)(\d)$", r"\1\3\2", name)  # fixest's poly(p,2):x1
    name = re.sub(r"(?<=[>=]\d\))::1|(?<=mid\))::1|(?<=\)\))::1|(?<=l\(b,1\))::1|(::)?TRUE(?!\))", "", name)
    name = re.sub(r"(?<=\))::0", "FALSE", name)
    return ":".join(sorted(re.sub(r"::|I\(|[()]", "", piece) for piece in re.split(r"(?<!:):(?!:)", name)))


def from_fixest(found: dict[str, Any]) -> Answer:
    columns = zip(found["terms"], found["estimates"], found["errors"], strict=True)
    return Answer(found["n"], {common_name(term): [estimate, error] for term, estimate, error in columns})


def from_fereg(fit: dict[str, Any]) -> Answer:
    named = {common_name(c["term"]): [c["estimate"], c["std_error"]] for c in fit["coefficients"]}
    return Answer(fit["n_obs"], named)


def batch_line(formula: str, options: str) -> str:
    return f"{shlex.quote(formula)} --panel firm,t --dof fixest {options}\n"


def difference(ours: Answer, theirs: Answer) -> str | None:
    if ours.rows != theirs.rows:
        return f"N is {ours.rows}, not {theirs.rows}"
    if ours.coefficients.keys() != theirs.coefficients.keys():
        extra, lacking = (
            sorted(a.coefficients.keys() - b.coefficients.keys()) for a, b in ((ours, theirs), (theirs, ours))
        )
        return f"terms: has {extra}, lacks {lacking}"
    for index, what in enumerate(("estimate", "error")):
        for name, wanted in theirs.coefficients.items():
            a, b = ours.coefficients[name][index], wanted[index]
            if a is None or b is None or not math.isclose(a, b, rel_tol=TOLERANCE, abs_tol=TOLERANCE / 10):
                return f"{what} of {name} is {a}, not {b}"
    return None
