#!/usr/bin/env python3
"""Prints careers.csv: a simulated panel of wages, in which few workers change firms."""

import math
import random

YEARS = range(2015, 2020)
WORKERS, FIRMS, MOVE_RATE = 1200, 100, 0.06


def main() -> None:
    draw = random.Random(1)
    premiums = sorted(draw.gauss(0, 0.1) for _ in range(FIRMS))

    def employer(skill: float) -> int:
        """Better workers tend to join firms that pay more."""
        standing = 0.3 * skill / 0.25 + math.sqrt(1 - 0.3**2) * draw.gauss(0, 1)
        return int(FIRMS * (1 + math.erf(standing / math.sqrt(2))) / 2)

    print("worker,firm,year,wage")
    for worker in range(1, WORKERS + 1):
        skill = draw.gauss(0, 0.25)
        firm = employer(skill)
        for year in YEARS:
            log_wage = 3 + skill + premiums[firm] + 0.02 * (year - YEARS[0]) + draw.gauss(0, 0.2)
            print(f"{worker},{firm + 1},{year},{math.exp(log_wage):.2f}")
            if draw.random() < MOVE_RATE:
                firm = employer(skill)


if __name__ == "__main__":
    main()
