"""What a page says of itself, so that the other reports of its folder can list it."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from loadflock.language import LANGUAGES, Language, Phrase, Text, Verbatim, has_phrase, say
from loadflock.report.page import REPORT_FILE, Page

_VERSION = 1
_OPENING, _CLOSING = b'<script type="application/json" id="listing">', b"</script>"
_TEXTS = ("name", "title", "subtitle", "finding")


@dataclass(frozen=True)
class Listing:
    """A page's command, language and main finding. Its texts are in both languages."""

    command: str
    lang: Language
    single_file: bool
    personal: bool
    name: Text
    title: Text
    subtitle: Text
    finding: Text

    @classmethod
    def of(cls, page: Page, kind: str, finding: Text, lang: Language, single_file: bool) -> Self:
        """Describe the page of a result of this `kind`, whose first finding is `finding`."""
        command = page.command or kind
        key = f"page.name_{command}"
        name = Phrase(key) if has_phrase(key) else page.title
        texts = name, page.title, page.subtitle, page.main_finding or finding
        return cls(command, lang, single_file, page.personal, *texts)

    def to_json(self) -> dict[str, Any]:
        """Return the listing as its page holds it."""
        texts = {name: {lang: say(vars(self)[name], lang) for lang in LANGUAGES} for name in _TEXTS}
        return {"version": _VERSION, **vars(self), **texts}

    @classmethod
    def parse(cls, html: bytes) -> Self | None:
        """Return a page's listing, or None if it has none that this release can read."""
        try:
            fields = json.loads(html.partition(_OPENING)[2].partition(_CLOSING)[0])
            if fields.pop("version") != _VERSION or fields["lang"] not in LANGUAGES:
                return None
            return cls(**fields | {name: Verbatim(**fields[name]) for name in _TEXTS})
        except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
            return None


def listing_in(folder: Path) -> Listing | None:
    """Return the listing of a folder's report, if it has one."""
    path = folder / REPORT_FILE
    try:
        return Listing.parse(path.read_bytes()) if path.is_file() else None
    except OSError:
        return None
