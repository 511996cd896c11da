"""The look of every chart."""

# Okabe and Ito's colour-blind-safe set, less its faint yellow, continued from Paul Tol's muted set.
PALETTE = (
    "#0072B2",
    "#E69F00",
    "#009E73",
    "#CC79A7",
    "#56B4E9",
    "#D55E00",
    "#332288",
    "#999933",
    "#882255",
    "#44AA99",
    "#661100",
    "#555555",
)
INK = "#1F2933"
GREY = "#8A96A3"
GRID = "#E8ECF0"
BETTER, WORSE = "#0072B2", "#D55E00"
SEQUENTIAL = [[0, "#FFFFFF"], [1, "#56A5D8"]]
DIVERGING = [[0, "#56A5D8"], [0.5, "#FFFFFF"], [1, "#EE9550"]]

FONT = (
    "'Segoe UI', 'Helvetica Neue', Arial, 'PingFang SC', 'Microsoft YaHei', "
    "'Noto Sans CJK SC', sans-serif"
)

_AXIS = {
    "automargin": True,
    "gridcolor": GRID,
    "linecolor": GREY,
    "zerolinecolor": "#C5CDD6",
    "ticks": "",
    "ticklabelstandoff": 4,
    "exponentformat": "none",
    "separatethousands": True,
    "title": {"standoff": 8, "font": {"size": 12, "color": "#52606D"}},
}

TEMPLATE = {
    "layout": {
        "colorway": PALETTE,
        "font": {"family": FONT, "size": 12, "color": INK},
        "paper_bgcolor": "white",
        "plot_bgcolor": "white",
        "margin": {"l": 10, "r": 16, "t": 10, "b": 10},
        "legend": {
            "orientation": "h",
            "x": 0,
            "y": 1.02,
            "yanchor": "bottom",
            "itemsizing": "constant",
        },
        "hoverlabel": {"namelength": -1, "font": {"family": FONT}},
        "bargap": 0.3,
        "xaxis": _AXIS | {"showgrid": False, "showline": True},
        "yaxis": _AXIS,
    }
}


def colour(number: int) -> str:
    """Return the colour of segment (or series) `number`, counted from 1."""
    return PALETTE[(number - 1) % len(PALETTE)]


def faded(hex_colour: str, opacity: float) -> str:
    """Return a colour made partly transparent."""
    red, green, blue = bytes.fromhex(hex_colour[1:])
    return f"rgba({red},{green},{blue},{opacity})"
