"""Numbers as a reader sees them."""


def number_text(value: float) -> str:
    """Three significant digits, with all whole digits kept."""
    return f"{value:,.0f}" if abs(value) >= 99.95 or not value else f"{value:#.3g}"


def clock_text(hour: float) -> str:
    hours, minutes = divmod(round(hour * 60), 60)
    return f"{hours % 24:02}:{minutes:02}"
