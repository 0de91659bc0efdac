"""Fixtures. These variables choose what is tested:

FEREG           the binary that most tests run (build/checked/fereg)
FEREG_RELEASE   the binary without sanitizers (build/fereg)
FEREG_REAL_GPU  set when `--device gpu` must reach a real GPU
"""

import os
from pathlib import Path

import pytest

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # the tests already run on all cores
pytest.register_assert_rewrite("estimates", "harness", "panels")

from harness import DATA, ROOT, Fereg, unavailable  # noqa: E402


def binary_path(variable: str, default: str) -> Path:
    return Path(os.environ.get(variable) or ROOT / default).resolve()


def built(path: Path) -> Fereg:
    if not path.is_file():
        pytest.fail(f"{path} is not built: run make test", pytrace=False)
    return Fereg(path)


def why_no_gpu(binary: Fereg) -> str | None:
    done = binary.run(DATA / "cigar.csv", "sales ~ ndi | state", "--device", "gpu")
    return done.stderr.strip() if done.returncode != 0 else None


CHECKED = binary_path("FEREG", "build/checked/fereg")
RELEASE = binary_path("FEREG_RELEASE", "build/fereg")
REAL_GPU = bool(os.environ.get("FEREG_REAL_GPU"))


def pytest_sessionstart(session: pytest.Session) -> None:
    is_worker = hasattr(session.config, "workerinput")
    if REAL_GPU and not is_worker and (reason := why_no_gpu(built(CHECKED))):
        pytest.exit(f"THE GPU TESTS DID NOT RUN: {reason}", returncode=1)


@pytest.fixture(scope="session")
def fereg() -> Fereg:
    """Under `make test`, built with sanitizers and with the kernels run on the CPU."""
    return built(CHECKED)


@pytest.fixture(scope="session")
def release() -> Fereg:
    """As users get it: for memory limits, large inputs and a missing GPU."""
    return built(RELEASE)


@pytest.fixture(scope="session")
def build() -> Path:
    """The folder of the `fereg` fixture's binary, which also holds unit/ and bench/."""
    return CHECKED.parent


@pytest.fixture(scope="session")
def data() -> Path:
    return DATA


@pytest.fixture(scope="session")
def gpu(fereg: Fereg) -> str:
    """The value of --device that runs the kernels."""
    reason = why_no_gpu(fereg)
    if reason and "no usable GPU" in reason and not REAL_GPU:
        unavailable(reason)
    return "gpu"


@pytest.fixture(params=["cpu", "gpu"])
def device(request: pytest.FixtureRequest) -> str:
    """Runs the test once for each value of --device."""
    return str(request.getfixturevalue("gpu")) if request.param == "gpu" else "cpu"
