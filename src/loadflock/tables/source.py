"""What a public function takes where it asks for a table."""

from pathlib import Path
from typing import Any, Protocol, TypeAlias


class DataFrame(Protocol):
    """A Polars or pandas frame. pandas is optional, so its class cannot be named."""

    @property
    def columns(self) -> Any:
        """The headings."""


TableSource: TypeAlias = str | Path | DataFrame
