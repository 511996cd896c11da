"""CSV, Excel and Parquet in and out. Knows nothing about meters."""

from typing import TYPE_CHECKING

import lazy_loader

if TYPE_CHECKING:
    from loadflock.tables.reader import read_table as read_table

# Loaded on first use, so that reading a settings file does not import Polars.
__getattr__, __dir__, __all__ = lazy_loader.attach(__name__, [], {"reader": ["read_table"]})
