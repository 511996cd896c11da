#!/usr/bin/env bash
# Runs Windows Python under Wine on this checkout:   tools/wine.sh -m loadflock demo --out out
# With --run, any Windows program instead:           tools/wine.sh --run cmd /c Loadflock.cmd
#
# Needs micromamba, `make .venv/installed-dev`, and Debian's wine, wine64 and
# binutils-mingw-w64-x86-64. Python, packages and Wine's own files are kept in
# $LOADFLOCK_WINE_HOME, which checkouts may share.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
home=${LOADFLOCK_WINE_HOME:-$root/.venvs/windows}
python_version=3.11

for tool in wine micromamba x86_64-w64-mingw32-ld; do
    command -v $tool >/dev/null || { echo "$tool is missing: see the top of $0" >&2; exit 1; }
done
# Wine's own C runtime lacks functions that NumPy calls. A crash must not wait for a debugger.
export WINEPREFIX=$home/wine WINEDEBUG=-all WINEDLLOVERRIDES='ucrtbase=n,b;winedbg.exe,mscoree,mshtml=d'

# Wine 8 has no bcryptprimitives.dll, from which Rust extensions take their random numbers.
make_prefix() {
    local build
    build=$(mktemp -d)
    wine wineboot --init >/dev/null 2>&1
    wine winecfg -v win10
    cat >"$build/random.def" <<END
EXPORTS
ProcessPrng = advapi32.SystemFunction036
END
    x86_64-w64-mingw32-as /dev/null -o "$build/nothing.o"
    x86_64-w64-mingw32-ld --dll --entry 0 "$build/nothing.o" "$build/random.def" -o "$1"
    rm -r "$build"
}

install_packages() {
    "$root/.venv/bin/uv" pip install --quiet --reinstall-package loadflock "$root[test,dask]" \
        --python-platform windows --python-version $python_version \
        --target "$home/python/Lib/site-packages"
    # Dask waits to see the clock stand still, as it does on Windows for 1/64 s. Wine's never does.
    cat >"$home/python/Lib/site-packages/sitecustomize.py" <<END
import time
time.time = lambda: time.time_ns() // 15_625_000 / 64
END
    cp "$root/pyproject.toml" "$home/installed.toml"
}

mkdir -p "$home"
(
    flock 9
    random_dll=$WINEPREFIX/drive_c/windows/system32/bcryptprimitives.dll
    [ -e "$random_dll" ] || make_prefix "$random_dll" 9>&-
    [ -d "$home/python" ] || micromamba create --quiet --yes --prefix "$home/python" \
        --platform win-64 --channel conda-forge python=$python_version
    cmp --silent "$root/pyproject.toml" "$home/installed.toml" || install_packages
) 9>"$home/lock"

if [ "${1:-}" = --run ]; then
    shift
    command=("$@")
else
    command=("$home/python/python.exe" "$@")
    export WINEPATH="Z:$home/python/Library/bin" PYTHONPATH="Z:$root/src"
    export NUMBA_CACHE_DIR="Z:$root/.venvs/windows-kernels" PYTHONPYCACHEPREFIX="Z:$home/bytecode"
fi
# Python under Wine cannot start on some kinds of standard stream, but pipes always work.
true | wine "${command[@]}" 2>&1 | cat
