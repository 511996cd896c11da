"""Swarm-searched fuzzy c-means, and household electricity segmentation built on it."""

import lazy_loader

# The public names are listed in __init__.pyi. They load on first use, so that `--help` is instant
# and the estimators import without the table and report libraries.
_load, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)


def __getattr__(name: str) -> object:
    if name == "__version__":
        from importlib.metadata import version

        return version(__name__)
    return _load(name)
