"""Makes a package's tree portable: bundle.py TREE TOOLS [CUDA], where the last two are conda environments.

Each library that the tree needs, but for glibc's, is copied into it under a name of its own, so that it is
not confused with another release in the same process. Their licences go with them. auditwheel does the same
for extension modules, but it would put a Python script before the command.
"""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any

NEWEST_GLIBC = (2, 28)
GLIBC_LIBRARIES = re.compile(r"(lib(c|m|dl|rt|pthread)|ld-linux[-\w]*)\.so")
# What is linked statically, and the package that has the licence of libfreetype6.
FURTHER_PACKAGES = {"gsl", "libstdcxx", "freetype", "cuda-cudart"}
SYSTEM_PACKAGES = ("libcsv-dev", "fonts-liberation")

tree, tools, *cuda = map(Path, sys.argv[1:])
private = tree / "libexec/fereg"
licenses = tree / "share/doc/fereg/licenses"


def patchelf(*arguments: object) -> list[str]:
    return subprocess.check_output([tools / "bin/patchelf", *map(str, arguments)], text=True).split()


def check_glibc(binary: Path) -> None:
    headers = subprocess.check_output(["objdump", "--private-headers", binary], text=True)
    for major, minor in re.findall(r" GLIBC_(\d+)\.(\d+)", headers.partition("Version References")[2]):
        if (int(major), int(minor)) > NEWEST_GLIBC:
            sys.exit(f"{binary} needs glibc {major}.{minor}")


def search_path_of(binary: Path) -> str:
    """The command keeps the folders that it was linked with, but for the compiler's own."""
    if binary.parent == tree / "bin":
        linked = patchelf("--print-rpath", binary)[0].split(":")
        return ":".join(folder for folder in linked if folder.startswith("$ORIGIN"))
    return "$ORIGIN" if binary.parent == private else "$ORIGIN:$ORIGIN/.."


def bundle_for(binary: Path, copied: set[str]) -> None:
    check_glibc(binary)
    for name in patchelf("--print-needed", binary):
        is_ours = (private / name).exists() or ((binary.parent / name).exists() and name != binary.name)
        if is_ours or GLIBC_LIBRARIES.match(name):
            continue
        copy = private / name.replace(".so", "-fereg.so", 1)
        if name not in copied:
            copied.add(name)
            subprocess.run(["strip", "-o", copy, tools / "lib" / name], check=True)
            patchelf("--set-soname", copy.name, copy)
            bundle_for(copy, copied)
        patchelf("--replace-needed", name, copy.name, binary)
    # This kind of search path comes before LD_LIBRARY_PATH, where a cluster's modules put other releases.
    patchelf("--force-rpath", "--set-rpath", search_path_of(binary), binary)


def use_system_terminals() -> None:
    """The prompt's library would look for the descriptions of terminals only where it was installed."""
    (library,) = private.glob("libtinfo*")
    folder = bytes(tools / "share/terminfo")
    system = b"/lib/terminfo:/usr/share/terminfo".ljust(len(folder), b"\0")
    library.write_bytes(library.read_bytes().replace(folder, system))


def license_texts(environment: Path, package: dict[str, Any]) -> list[Path]:
    texts = [*Path(package["extracted_package_dir"]).glob("info/licenses/**/*")]
    texts += [environment / file for file in package["files"] if file.startswith("share/licenses/")]
    return [text for text in texts if text.is_file()]


def copy_licenses(copied: set[str]) -> None:
    files = {f"lib/{name}" for name in copied}
    notice = set()
    for environment in (tools, *cuda):
        for record in environment.glob("conda-meta/*.json"):
            package = json.loads(record.read_text())
            if package["name"] in FURTHER_PACKAGES or files.intersection(package["files"]):
                notice.add(f"{package['name']} {package['version']}: {package['license']}\n")
                for text in license_texts(environment, package):
                    (licenses / package["name"]).mkdir(parents=True, exist_ok=True)
                    shutil.copy(text, licenses / package["name"])
    for name in SYSTEM_PACKAGES:
        shutil.copy(f"/usr/share/doc/{name}/copyright", licenses / name.removesuffix("-dev"))
    (licenses / "NOTICE").write_text("It holds these packages of conda-forge:\n\n" + "".join(sorted(notice)))


def main() -> None:
    copied: set[str] = set()
    for binary in [tree / "bin/fereg", *private.rglob("*.so*")]:
        bundle_for(binary, copied)
    for weight in ("Regular", "Bold"):
        shutil.copy(
            f"/usr/share/fonts/truetype/liberation/LiberationSans-{weight}.ttf", private / "fereg-cairo"
        )
    use_system_terminals()
    copy_licenses(copied)


if __name__ == "__main__":
    main()
