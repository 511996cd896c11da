"""Bytes to text."""

import re
from pathlib import Path

import chardet

from loadflock.errors import InputError
from loadflock.language import Phrase

MAX_DOCUMENT_BYTES = 64_000_000

# Left unrestricted, detectors take GBK for Big5 or Korean.
_ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "gb18030", "cp1252"]
# The rarer characters of GB 18030 take four bytes, of which two are digits.
_WORD_BEYOND_ASCII = re.compile(rb"(?<![@-~])[@-~]*+[\x80-\xff](?:\d[\x80-\xff]\d|[@-~\x80-\xff])*")


def detect_encoding(sample: bytes) -> str:
    """Name the encoding. Plain ASCII would outvote the other words, so it is not shown."""
    if b"\0" not in sample:
        if sample.isascii():
            return "utf-8"
        sample = b" ".join(dict.fromkeys(_WORD_BEYOND_ASCII.findall(sample)))
    return chardet.detect(sample[:50_000], include_encodings=_ENCODINGS)["encoding"] or "utf-8"


def read_small_text(path: Path) -> str:
    """Return the whole text of a settings, tariff or model file."""
    if path.stat().st_size > MAX_DOCUMENT_BYTES:
        raise InputError(Phrase("files.too_large", name=path, limit=MAX_DOCUMENT_BYTES // 10**6))
    content = path.read_bytes()
    return content.decode(detect_encoding(content), errors="replace")
