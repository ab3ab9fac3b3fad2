"""Numbers and times as people read them."""

from collections.abc import Callable
from datetime import UTC, datetime
from math import floor, log10

from markupsafe import Markup

# Beyond these, a difference is the noise of floating-point sums.
_MOST_EXTRA_DIGITS = 9


def when(moment: str | datetime | None, otherwise: str = "–") -> Markup | str:
    """In UTC, which the page's script turns into the reader's own time."""
    if moment is None:
        return otherwise
    utc = (datetime.fromisoformat(moment) if isinstance(moment, str) else moment).astimezone(UTC)
    return Markup('<time datetime="{0:%Y-%m-%dT%H:%M:%SZ}">{0:%Y-%m-%d %H:%M} UTC</time>').format(utc)


def counted(number: int, noun: str = "") -> str:
    return f"{number:,} {noun}{'s' if noun and number != 1 else ''}".rstrip()


def _rounded(value: float, style: str, digits: int, misleads: Callable[[float], bool]) -> str:
    """Adds digits for as long as rounding would land on a figure that means something else, such as all or none."""
    candidates = [f"{value:.{count}{style}}" for count in range(digits, digits + _MOST_EXTRA_DIGITS)]
    return next((text for text in candidates if not misleads(float(text))), candidates[0])


def number(value: float | None) -> str:
    """About three significant digits. Below 100, only a whole number reads as one."""
    if value is None:
        return "–"
    if abs(value) >= 100:
        return f"{value:,.0f}" if abs(value) < 1e12 else f"{value:.3g}"
    return _rounded(value, "g", 3, float.is_integer)


def percent(rate: float | None) -> str:
    """One decimal. Only none reads as 0%, and only all as 100%."""
    return "–" if rate is None else _rounded(100 * rate, "f", 1, lambda shown: shown in (0, 100)) + "%"


def p_value(p: float | None) -> str:
    """It never rounds to the 0.05 that a verdict depends on."""
    return "–" if p is None else "< 0.001" if p < 0.001 else _rounded(p, "f", 3, lambda shown: shown == 0.05)


def duration(milliseconds: float | None) -> str:
    if milliseconds is None:
        return "–"
    return f"{milliseconds:.3g} ms" if milliseconds < 999.5 else f"{milliseconds / 1000:,.1f} s"


def dollars(amount: float | None) -> str:
    if amount is None:
        return "–"
    if not 1e-12 < amount < 0.1:
        return f"${amount:,.2f}"
    return "$" + f"{amount:.{2 - floor(log10(amount))}f}".rstrip("0").ljust(4, "0")
