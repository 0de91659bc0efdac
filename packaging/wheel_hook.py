"""Adds the command and the library to the wheel. `make wheel` has built them already; pip has not."""

import os
import subprocess
import sysconfig
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class WheelHook(BuildHookInterface):  # type: ignore[misc, type-arg, unused-ignore]
    def built_tree(self) -> str:
        self.scratch = TemporaryDirectory()
        jobs = f"-j{len(os.sched_getaffinity(0))}"
        subprocess.run(["make", jobs, "wheel-tree", f"TREE={self.scratch.name}"], cwd=self.root, check=True)
        return self.scratch.name

    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        tree = Path(os.environ.get("FEREG_TREE") or self.built_tree())
        platform = os.environ.get("FEREG_PLATFORM") or sysconfig.get_platform().replace("-", "_")
        build_data["pure_python"] = False
        build_data["tag"] = f"py3-none-{platform}"
        build_data["shared_scripts"] = {str(tree / "bin/fereg"): "fereg"}
        build_data["shared_data"] = {str(tree / name): name for name in ("include", "libexec", "share")}
