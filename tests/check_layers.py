"""Checks the direction of the program's includes, and prints each fault. `make lint` runs it.

No folder includes one above it, the command includes nothing of the library but fereg.h, and no files use
each other in a circle. A source and the header of its name count as one file.
"""

import graphlib
import re
import sys
from collections.abc import Iterator
from pathlib import Path

PUBLIC_HEADER = Path("lib/fereg.h")

# From top to bottom. The folders of one line may use each other.
LAYERS = [
    ["cmd"],
    ["lib/session"],
    ["lib/report"],
    ["lib/methods"],
    ["lib/solve"],
    ["lib/stats"],
    ["lib/device", "kernels"],
    ["lib/frame"],
    ["lib/formula", "lib/io"],
    ["lib/base"],
    [str(PUBLIC_HEADER)],
]

Includes = dict[Path, list[Path]]


def read_includes(root: Path) -> Includes:
    """The project's files that each source includes. They are sought beside it, and then in lib."""
    sources = {
        path.relative_to(root)
        for folder in ("cmd", "kernels", "lib")
        for path in (root / folder).rglob("*")
        if path.suffix in {".c", ".h", ".cpp", ".cu", ".cuh"}
    }

    def find(name: str, user: Path) -> Path:
        places = [(root / folder / name).resolve() for folder in (user.parent, "lib")]
        return next((place for place in places if place.exists()), places[0]).relative_to(root.resolve())

    return {
        path: [find(name, path) for name in re.findall(r'^#include "(.*?)"', (root / path).read_text(), re.M)]
        for path in sorted(sources)
    }


def depth_of(path: Path) -> int:
    for depth, folders in enumerate(LAYERS):
        if any(path.is_relative_to(folder) for folder in folders):
            return depth
    sys.exit(f"{path} is in no layer: add its folder to {__file__}")


def wrong_directions(includes: Includes) -> Iterator[str]:
    for user, headers in includes.items():
        for header in headers:
            if depth_of(header) < depth_of(user):
                yield f"{user} includes {header}, which is above it"
            elif user.is_relative_to("cmd") and header.is_relative_to("lib") and header != PUBLIC_HEADER:
                yield f"{user} includes {header}, but may use only {PUBLIC_HEADER} of the library"


def circles(includes: Includes) -> Iterator[str]:
    uses: dict[Path, set[Path]] = {}
    for user, headers in includes.items():
        name = user.with_suffix("")
        uses.setdefault(name, set()).update({header.with_suffix("") for header in headers} - {name})
    while True:
        try:
            graphlib.TopologicalSorter({name: sorted(used) for name, used in uses.items()}).prepare()
            return
        except graphlib.CycleError as error:
            circle = error.args[1][::-1]
            yield "a circle: " + " uses ".join(map(str, circle))
            uses[circle[0]].remove(circle[1])


def faults(root: Path) -> list[str]:
    includes = read_includes(root)
    return [*wrong_directions(includes), *circles(includes)]


if __name__ == "__main__":
    sys.exit("\n".join(faults(Path(__file__).resolve().parent.parent)) or 0)
