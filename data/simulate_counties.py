#!/usr/bin/env python3
"""Prints counties.csv: a simulated panel in which states adopt a law in different years."""

import math
import random

YEARS = range(2008, 2020)
NEVER = 9999
ADOPTIONS = [2012, 2014, 2016, NEVER]
STATES, COUNTIES_PER_STATE = 40, 5


def true_effect(adopted: int, year: int) -> float:
    """On log employment. It grows for five years, and faster where the law came earlier."""
    return 0.004 * (2018 - adopted) * min(year - adopted + 1, 5) if year >= adopted else 0.0


def place(state: int, county: int) -> str:
    """States lie on a grid, five degrees of longitude apart, with their counties around their centres."""
    draw = random.Random(county)
    row, column = divmod(state - 1, 8)
    return f"{31 + 3.5 * row + draw.uniform(-1, 1):.2f},{-117 + 5 * column + draw.uniform(-1, 1):.2f}"


def main() -> None:
    draw = random.Random(1)
    print("county,state,year,adopted,law,since,employment,income,population,lat,lon")
    for state in range(1, STATES + 1):
        adopted = ADOPTIONS[state % len(ADOPTIONS)]
        state_shocks = {year: draw.gauss(0, 0.012) for year in YEARS}
        for county in range(100 * state + 1, 100 * state + COUNTIES_PER_STATE + 1):
            size, wealth, activity = draw.gauss(10.5, 0.8), draw.gauss(3.6, 0.15), draw.gauss(-1.9, 0.1)
            for year in YEARS:
                population = size + draw.gauss(0, 0.01)
                income = wealth + 0.02 * (year - YEARS[0]) + draw.gauss(0, 0.05)
                employment = activity + population + 0.3 * income + true_effect(adopted, year)
                employment += state_shocks[year] + draw.gauss(0, 0.03)
                since = -1 if adopted == NEVER else year - adopted
                print(
                    f"{county},{state},{year},{adopted},{int(year >= adopted)},{since},"
                    f"{math.exp(employment):.0f},{math.exp(income):.1f},{math.exp(population):.0f},"
                    f"{place(state, county)}"
                )


if __name__ == "__main__":
    main()
