"""Run the demo and the tests on other Pythons, or with the oldest libraries that we allow.

    python tools/other_environments.py [--pythons] [--oldest] [PYTEST ARGUMENTS...]

`--pythons` takes the newest release of each other minor version from 3.12, on the path or in
pyenv. `--oldest` pins every lower bound of pyproject.toml. The environments are kept in .venvs.
"""

import argparse
import os
import re
import subprocess
import sys
import tempfile
import time
import tomllib
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
FIRST_OTHER_VERSION = (3, 12)
AT_ONCE = 2


@dataclass(frozen=True)
class Environment:
    name: str
    python: str
    pins: tuple[str, ...] = ()


def other_pythons() -> list[Environment]:
    pyenv = Path(os.environ.get("PYENV_ROOT", Path.home() / ".pyenv"))
    folders = [*map(Path, os.get_exec_path()), *pyenv.glob("versions/*/bin")]
    paths = [path for folder in folders for path in folder.glob("python3.[1-9][0-9]")]
    releases = {_release_of(path): str(path) for path in paths}
    newest = {release[:2]: path for release, path in sorted(releases.items())}
    return [
        Environment(f"python{version[0]}.{version[1]}", path)
        for version, path in newest.items()
        if version >= FIRST_OTHER_VERSION and version != sys.version_info[:2]
    ]


def _release_of(python: Path) -> tuple[int, ...]:
    """Return the version, or () for a pre-release or a pyenv shim that leads nowhere."""
    answer = subprocess.run([python, "--version"], capture_output=True, text=True).stdout
    found = re.fullmatch(r"Python (\d+)\.(\d+)\.(\d+)\s*", answer)
    return tuple(map(int, found.groups())) if found else ()


def oldest_libraries() -> Environment:
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    required = project["dependencies"] + project["optional-dependencies"]["dask"]
    pins = tuple(each.replace(">=", "==") for each in required if ">=" in each)
    return Environment("oldest", sys.executable, pins)


def check(environment: Environment, pytest_arguments: list[str]) -> bool:
    """Install, run the demo and run pytest. Prints the outcome, and returns whether all passed."""
    folder, start = ROOT / ".venvs" / environment.name, time.monotonic()
    python, uv = f"{folder}/bin/python", [sys.executable, "-m", "uv", "--quiet"]
    variables = os.environ | {"NUMBA_CACHE_DIR": f"{folder}-kernels"}
    with tempfile.TemporaryDirectory() as scratch:
        for command in (
            [*uv, "venv", "--allow-existing", "--python", environment.python, str(folder)],
            [*uv, "pip", "install", "--python", python, "-e", ".[test,dask]", *environment.pins],
            [python, "-m", "loadflock", "demo", "--homes", "100", "--out", scratch],
            [python, "-m", "pytest", "-q", "-p", "no:cacheprovider", *pytest_arguments],
        ):
            done = subprocess.run(command, cwd=ROOT, env=variables, capture_output=True, text=True)
            if done.returncode:
                print(f"{done.stdout}{done.stderr}{environment.name} FAILED", flush=True)
                return False
    summary = done.stdout.splitlines()[-1]
    print(f"{environment.name}: {summary}; {time.monotonic() - start:.0f} s in all", flush=True)
    return True


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("--pythons", action="store_true")
    parser.add_argument("--oldest", action="store_true")
    asked, pytest_arguments = parser.parse_known_args()
    environments = other_pythons() if asked.pythons else []
    if asked.pythons and not environments:
        print("No other Python from 3.12 was found on the path or in pyenv.")
    if asked.oldest:
        environments.append(oldest_libraries())
    with ThreadPoolExecutor(AT_ONCE) as pool:
        passed = list(pool.map(lambda each: check(each, pytest_arguments), environments))
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
