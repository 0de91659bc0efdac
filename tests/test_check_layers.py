"""The check of the layers finds each kind of fault in a small tree."""

import pytest
from check_layers import faults

SOUND = {
    "cmd/main.c": ["fereg.h"],
    "lib/fereg.h": [],
    "lib/base/low.h": ["fereg.h"],
    "lib/io/a.c": ["io/a.h", "io/b.h", "base/low.h"],
    "lib/io/a.h": [],
    "lib/io/b.h": [],
}


@pytest.mark.parametrize(
    ("added", "found"),
    [
        ({}, None),
        ({"lib/base/up.c": ["io/a.h"]}, "lib/base/up.c includes lib/io/a.h, which is above it"),
        ({"cmd/inner.c": ["base/low.h"]}, "may use only lib/fereg.h"),
        ({"cmd/inner.c": ["../lib/base/low.h"]}, "may use only lib/fereg.h"),
        ({"lib/io/b.c": ["io/a.h"]}, "a circle: lib/io/a uses lib/io/b uses lib/io/a"),
    ],
)
def test_faults(tmp_path, added, found):
    for name, headers in (SOUND | added).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text("".join(f'#include "{header}"\n' for header in headers))
    assert [found in fault for fault in faults(tmp_path)] == ([True] if found else [])
