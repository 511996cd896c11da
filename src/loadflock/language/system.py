"""The language of the user's system."""

import os
import sys
from pathlib import Path

from loadflock.language import Language

_LOCALE_VARIABLES = ("LANGUAGE", "LC_ALL", "LC_MESSAGES", "LANG")  # in gettext's order
_WINDOWS_CHINESE = 0x04  # the primary language, in the low ten bits of a language id


def system_language() -> Language:
    """Return "zh" on a Chinese system, and else "en".

    The locale variables decide. Where none is set, the display language of Windows or macOS does.
    """
    locale = next(filter(None, map(os.environ.get, _LOCALE_VARIABLES)), None) or _display_language()
    return "zh" if locale.lower().startswith("zh") else "en"


def _display_language() -> str:
    if sys.platform == "win32":
        import ctypes

        primary = ctypes.windll.kernel32.GetUserDefaultUILanguage() & 0x3FF
        return "zh" if primary == _WINDOWS_CHINESE else ""
    if sys.platform == "darwin":
        import plistlib

        try:
            preferences = Path.home() / "Library/Preferences/.GlobalPreferences.plist"
            return str(plistlib.loads(preferences.read_bytes())["AppleLanguages"][0])
        except (OSError, ValueError, LookupError):
            return ""
    return ""
