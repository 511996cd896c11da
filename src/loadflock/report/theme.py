"""The look of every chart. Plotly's template is assets/theme.json."""

import json
from importlib.resources import files


def asset(name: str) -> str:
    """Return the text of a file in the folder `assets`."""
    return (files(__package__) / "assets" / name).read_text(encoding="utf-8")


TEMPLATE = json.loads(asset("theme.json"))
# Okabe and Ito's colour-blind-safe set, less its faint yellow, continued from Paul Tol's muted set.
PALETTE = TEMPLATE["layout"]["colorway"]
FONT, INK = TEMPLATE["layout"]["font"]["family"], TEMPLATE["layout"]["font"]["color"]
GREY, PALE = "#8A96A3", "#C5CDD6"
BETTER, WORSE = "#0072B2", "#D55E00"
SEQUENTIAL = [[0, "#FFFFFF"], [1, "#56A5D8"]]
DIVERGING = [[0, "#56A5D8"], [0.5, "#FFFFFF"], [1, "#EE9550"]]


def colour(number: int) -> str:
    """Return the colour of segment (or series) `number`, counted from 1."""
    return PALETTE[(number - 1) % len(PALETTE)]


def faded(hex_colour: str, opacity: float) -> str:
    """Return a colour made partly transparent."""
    red, green, blue = bytes.fromhex(hex_colour[1:])
    return f"rgba({red},{green},{blue},{opacity})"
