"""What nvcc makes of the kernels, which needs no GPU."""

import re
import subprocess

import pytest
from harness import ROOT, need

COMPILERS = {
    "nvcc": ["nvcc", "-std=c++17", "-c", "-o", "/dev/null"],
    "c++": ["c++", "-std=c++17", "-fsyntax-only", "-x", "c++", f"-I{ROOT}/tests/cuda_on_cpu"],
}


@pytest.mark.parametrize("compiler", COMPILERS)
@pytest.mark.parametrize("value", ["float", "double"])
@pytest.mark.parametrize("total", ["float", "double"])
def test_atomic_add_compiles_only_for_one_type(tmp_path, compiler, total, value):
    need(compiler)
    source = tmp_path / "add.cu"
    source.write_text(
        f'#include "atomics.cuh"\n__global__ void add({total} *sum, {value} x) {{ atomic_add(sum, x); }}\n'
    )
    done = subprocess.run([*COMPILERS[compiler], f"-I{ROOT}/kernels", source], capture_output=True, text=True)
    assert (done.returncode == 0) == (total == value), done.stderr
    assert ("deleted" in done.stderr) == (total != value)


def test_the_release_has_the_kernels_in_both_precisions(release):
    need("nvcc")
    assert re.search(r"CUDA .* for sm_\d+.* and PTX", release.ok("--version").stdout)
    program = release.path.read_bytes()
    for kernel in ("sweep_kernelI4pack", "straddle_kernel", "gram_kernel"):
        for real in "fd":
            assert re.search(rf"{kernel}I{real}".encode(), program), (kernel, real)


def test_gpu_is_never_a_silent_fallback(release, data):
    hidden = {"CUDA_VISIBLE_DEVICES": ""}
    assert "no usable GPU" in release.fails(
        data / "cigar.csv", "sales ~ ndi", "--device", "gpu", status=1, env=hidden
    )
    assert release.fit(data / "cigar.csv", "sales ~ ndi", env=hidden)["solver"]["device"] == "cpu"
    assert "gpu: no usable GPU" in release.ok("--devices", env=hidden).stdout
