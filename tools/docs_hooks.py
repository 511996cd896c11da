"""MkDocs hooks: list the public names on the API page, and refuse a site that needs the network."""

import ast
import re
from pathlib import Path
from typing import Any

from mkdocs.exceptions import PluginError

STUB = Path(__file__).resolve().parents[1] / "src" / "loadflock" / "__init__.pyi"
PLACEHOLDER = "<!-- public names -->"

# Headings, in order, by the package that defines a name. Other packages' names come last.
SECTIONS = {
    "Meter data": ["meters"],
    "Segments": ["households", "segments"],
    "Planning": ["planning"],
    "Customer tables": ["customers"],
    "Reports": ["report"],
    "Clustering": ["cluster"],
}
LAST_SECTION = "General"

_REMOTE_RESOURCE = re.compile(
    r"""(?:<(?:script|img|iframe|video|source)\b[^>]*\bsrc|<link\b[^>]*\bhref)=["']?((?:https?:)?//[^"'>\s]+)"""
)


def public_names() -> dict[str, list[str]]:
    """Return the names that the package exports, by section: functions first, then classes."""
    section_of = {package: title for title, packages in SECTIONS.items() for package in packages}
    names: dict[str, list[str]] = {title: [] for title in [*SECTIONS, LAST_SECTION]}
    for node in ast.parse(STUB.read_text("utf-8")).body:
        if isinstance(node, ast.ImportFrom) and node.level:
            title = section_of.get((node.module or "").partition(".")[0], LAST_SECTION)
            names[title] += [alias.name for alias in node.names]
    return {title: sorted(each, key=str.swapcase) for title, each in names.items() if each}


def on_page_markdown(markdown: str, **_: Any) -> str:
    if PLACEHOLDER not in markdown:
        return markdown
    blocks = []
    for title, names in public_names().items():
        blocks += [f"## {title}", *(f"::: loadflock.{name}" for name in names)]
    return markdown.replace(PLACEHOLDER, "\n\n".join(blocks))


def on_post_page(html: str, page: Any, **_: Any) -> None:
    if remote := _REMOTE_RESOURCE.search(html):
        raise PluginError(f"{page.file.src_uri} loads {remote[1]}. Keep a copy under docs/.")
