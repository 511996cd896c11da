"""Install the wheels into the bundle's own Python once, then run a command or the workbench."""

import importlib
import subprocess
import sys
from pathlib import Path

WHEELS = Path(__file__).resolve().with_name("wheels")
INSTALLED = Path(sys.prefix, "loadflock-installed")

INSTALLING = "Installing Loadflock, once only. 正在安装 Loadflock，仅首次需要。"
FAILED = """\
Loadflock was not installed. Move this folder to a short path that you can write to, and try again.
安装未完成。请将本文件夹移到路径较短且可写入的位置，然后重试。"""


def install() -> None:
    sys.stderr.reconfigure(encoding="utf-8")  # type: ignore[union-attr]
    print(INSTALLING, file=sys.stderr, flush=True)
    pip = next(WHEELS.glob("pip-*.whl"))
    wheels = [wheel.name for wheel in WHEELS.glob("*.whl") if wheel != pip]
    command = [sys.executable, "-I", str(pip / "pip"), "--isolated", "--quiet", "install"]
    # Reinstalling completes an attempt that was cut short.
    options = ["--no-index", "--no-deps", "--no-cache-dir", "--ignore-installed"]
    options += ["--no-warn-script-location", "--root-user-action=ignore"]
    if subprocess.run([*command, *options, *wheels], cwd=WHEELS).returncode:
        sys.exit(FAILED)
    INSTALLED.touch()
    importlib.invalidate_caches()


if __name__ == "__main__":
    if not INSTALLED.exists():
        install()
    from loadflock.cli import main

    sys.argv[1:] = sys.argv[1:] or ["app"]
    main()
