"""Build an archive that installs Loadflock on a machine with no network and no Python.

    python tools/bundle.py windows|linux

It holds conda-forge's Python, every wheel, and the scripts in bundle_files. Either can be built on
Linux. It needs micromamba on the path, and is written to dist/.
"""

import argparse
import shutil
import subprocess
import sys
import tempfile
import tomllib
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
FILES = Path(__file__).with_name("bundle_files")
PYTHON_VERSION = "3.11"  # the one that tools/wine.sh tests: Wine 8 cannot run pip on later ones


@dataclass(frozen=True)
class System:
    conda_platform: str
    uv_platform: str
    wheel_platforms: tuple[str, ...]
    launcher: str
    archive_format: str
    unneeded: tuple[str, ...]  # patterns in Python's folder


SYSTEMS = {
    "windows": System(
        "win-64",
        "x86_64-pc-windows-msvc",
        ("win_amd64",),
        "loadflock.cmd",
        "zip",
        # On Linux, micromamba puts pip into bin and lib, and on Windows lib would clash with Lib.
        ("bin", "lib", "include", "**/*.pdb", "**/*.lib"),
    ),
    "linux": System(
        "linux-64",
        "x86_64-manylinux_2_28",
        ("manylinux2014_x86_64", *(f"manylinux_2_{glibc}_x86_64" for glibc in range(17, 29))),
        "loadflock",
        "gztar",
        ("include", "man", "share", "**/*.a"),
    ),
}


def run(*command: object) -> None:
    subprocess.run(list(map(str, command)), check=True, cwd=ROOT)


def add_python(folder: Path, system: System) -> None:
    create = "micromamba", "create", "--quiet", "--yes", "--always-copy", "--prefix", folder
    source = "--override-channels", "--channel", "conda-forge", "--platform", system.conda_platform
    run(*create, *source, f"python={PYTHON_VERSION}")
    for pattern in ("conda-meta", *system.unneeded):
        for path in list(folder.glob(pattern)):
            if path.is_dir():
                shutil.rmtree(path)
            else:
                path.unlink()


def add_wheels(folder: Path, system: System) -> None:
    """Download what `system` needs. uv lists it, as pip would read markers for this machine."""
    pinned = folder.with_name("requirements.txt")
    uv, pip = [sys.executable, "-m", "uv", "--quiet"], [sys.executable, "-m", "pip", "--quiet"]
    target = "--python-version", PYTHON_VERSION, "--only-binary", ":all:"
    resolve = "pip", "compile", "pyproject.toml", "--no-header", "--no-annotate", "-o", pinned
    run(*uv, *resolve, *target, "--python-platform", system.uv_platform)
    platforms = [f"--platform={name}" for name in system.wheel_platforms]
    run(*pip, "download", "--no-deps", *target, *platforms, "-d", folder, "-r", pinned, "pip")
    run(*pip, "wheel", "--no-deps", "--wheel-dir", folder, ".")


def build(name: str) -> Path:
    system = SYSTEMS[name]
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    title = f"loadflock-{project['version']}-{name}"
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch, title)
        folder.mkdir()
        add_python(folder / "python", system)
        add_wheels(folder / "wheels", system)
        for file in system.launcher, "start.py", "README.txt":
            shutil.copy(FILES / file, folder)
        archive = str(ROOT / "dist" / title)
        return Path(shutil.make_archive(archive, system.archive_format, scratch, title))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("system", choices=SYSTEMS)
    chosen = parser.parse_args().system
    if not shutil.which("micromamba"):
        sys.exit("The bundle's Python comes from conda-forge. Install micromamba, and run again.")
    built = build(chosen)
    print(f"{built} ({built.stat().st_size / 1e6:.0f} MB)")
