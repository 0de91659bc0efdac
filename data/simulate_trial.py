#!/usr/bin/env python3
"""Prints trial.csv: a simulated trial in which half of each district's villages are offered a grant."""

import random

DISTRICTS, VILLAGES_PER_DISTRICT, HOUSEHOLDS_PER_VILLAGE = 8, 6, 12
TRUE_EFFECTS = {"income": 0.45, "assets": 0.25, "health": 0.0, "schooling": 0.0}
ATTRITION = 0.04


def main() -> None:
    draw = random.Random(1)
    print("district,village,grant,baseline", *TRUE_EFFECTS, sep=",")
    for district in range(1, DISTRICTS + 1):
        villages = range(10 * district + 1, 10 * district + VILLAGES_PER_DISTRICT + 1)
        offered = draw.sample(villages, VILLAGES_PER_DISTRICT // 2)
        wealth = draw.gauss(0, 0.4)
        for village in villages:
            grant, season = int(village in offered), draw.gauss(0, 0.25)
            for _ in range(HOUSEHOLDS_PER_VILLAGE):
                baseline = wealth + draw.gauss(0, 0.9)
                common = 0.4 * baseline + season + draw.gauss(0, 0.5)
                outcomes = [common + effect * grant + draw.gauss(0, 0.7) for effect in TRUE_EFFECTS.values()]
                cells = ["" if draw.random() < ATTRITION else f"{value:.2f}" for value in outcomes]
                print(district, village, grant, f"{baseline:.2f}", *cells, sep=",")


if __name__ == "__main__":
    main()
