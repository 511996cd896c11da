"""Install the package in a bare environment, away from the checkout, and run the demo there.

    python tests/check_install.py wheel|git [PYTHON]

No cache folder can be written, as in a read-only install.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]


def run(*command, **options):
    subprocess.run(list(map(str, command)), check=True, **options)


def install(source, python, folder):
    uv = sys.executable, "-m", "uv", "--quiet"
    run(*uv, "venv", "--python", python, folder / "env")
    if source == "wheel":
        run(*uv, "build", "--out-dir", folder, ROOT)  # by way of the source archive
    package = next(folder.glob("*.whl")) if source == "wheel" else f"git+{ROOT.as_uri()}"
    run(*uv, "pip", "install", "--python", folder / "env", package)


def block_caches(folder):
    """A file stands where each cache folder would go: permissions do not bind root."""
    for package in folder.glob("env/lib/*/site-packages/loadflock/**/__init__.py"):
        package.with_name("__pycache__").touch()
    (blocked := folder / "home").touch()
    kept = {name: value for name, value in os.environ.items() if not name.startswith("NUMBA")}
    return kept | {"HOME": str(blocked), "XDG_CACHE_HOME": str(blocked)}


def main(source, python=sys.executable):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        install(source, python, folder)
        demo = folder / "env" / "bin" / "loadflock", "demo", "--out", "out", "--homes", 100
        run(*demo, cwd=folder, env=block_caches(folder))
        assert (folder / "out" / "report.html").is_file()
        assert not list(folder.rglob("*.nbi")), "the check failed to block Numba's cache"


if __name__ == "__main__":
    main(*sys.argv[1:])
