"""What nvcc makes of the kernels, which needs no GPU."""

import os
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


def test_a_driver_that_is_too_old_is_named(release, tmp_path):
    """CUDA's own runtime meets a library that has nothing but a version."""
    need("nvcc", "cc")
    source = "int cuDriverGetVersion(int *version) { *version = 11040; return 0; }"
    compiler = ["cc", "-shared", "-fPIC", "-x", "c", "-", "-o", tmp_path / "libcuda.so.1"]
    subprocess.run(compiler, input=source, text=True, check=True)
    old = {"LD_LIBRARY_PATH": f"{tmp_path}:{os.environ.get('LD_LIBRARY_PATH', '')}"}
    path = tmp_path / "long.csv"
    path.write_text("y,x\n" + "1,2\n2,1\n4,4\n" * 100000)
    reason = "no usable GPU: the NVIDIA driver is too old: it serves CUDA 11.4, and this fereg needs 1"
    assert reason in release.fails(path, "y ~ x", "--device", "gpu", status=1, env=old)
    assert reason in release.ok("--devices", env=old).stdout
    worth_a_gpu = release.ok(path, *["y ~ x"] * 200, "--threads", 1, env=old)
    assert worth_a_gpu.stderr.count(f"using the CPU: {reason}") == 1


KNOWN = "61 70 75 80 86 89 90 100 120"


def planned_build(tmp_path, version, *settings, cards=""):
    """What make would do with an nvcc of that version, on a machine with cards of those capabilities."""
    programs = {
        "nvcc": f"echo 'release {version}, V{version}.0'; printf 'sm_%s\\n' {KNOWN}",
        "nvidia-smi": f"printf '%s\\n' {cards}",
    }
    for name, script in programs.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / name).chmod(0o755)
    command = ["make", "--dry-run", "kernels", f"NVCC={tmp_path}/nvcc", f"BUILD={tmp_path}/build", *settings]
    plain = {"PATH": f"{tmp_path}:{os.environ['PATH']}"}
    return subprocess.run(command, cwd=ROOT, env=plain, capture_output=True, text=True, check=True).stdout


def test_an_nvcc_that_is_too_old_gives_a_build_for_the_cpu(tmp_path):
    plan = planned_build(tmp_path, "11.8")
    assert "is CUDA 11.8, and the GPU back end needs 12.0 or later: building for the CPU only" in plan
    assert "no_gpu.c" in plan and ".cu" not in plan


def test_chips_between_the_built_ones_have_ptx(tmp_path):
    plan = planned_build(tmp_path, "12.0", "CUDA_ARCHS=75 80 120")
    assert set(re.findall(r"code=(\w+)", plan)) == {"sm_75", "sm_80", "sm_120", "compute_75", "compute_120"}


@pytest.mark.parametrize(
    ("cards", "goals", "built"),
    [
        ("8.9 8.9", [], "89"),
        ("12.0 7.5", [], "75 120"),
        ("", [], "75 80 90 100 120"),
        ("'NVIDIA-SMI has failed'", [], "75 80 90 100 120"),
        ("9.0 13.0", [], "75 80 90 100 120"),
        ("6.1", [], "75 80 90 100 120"),
        ("9.0", ["deb", "--old-file=deb"], "75 80 90 100 120"),
    ],
)
def test_make_builds_for_the_cards_at_hand_but_a_package_for_all(tmp_path, cards, goals, built):
    plan = planned_build(tmp_path, "12.9", *goals, cards=cards)
    assert set(re.findall(r"code=sm_(\d+)", plan)) == set(built.split())
