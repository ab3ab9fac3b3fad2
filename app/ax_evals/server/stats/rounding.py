"""Derived statistics are shown to six significant digits. More would be noise that a reader pays for."""

from collections.abc import Mapping
from typing import Any


def six_digits(value: Any) -> Any:
    return float(f"{value:.6g}") if type(value) is float else value


def twelve_digits(value: Any) -> Any:
    """The last bits of a sum depend on the order of its terms, and so on which hidden cases passed."""
    return float(f"{value:.12g}") if type(value) is float else value


def rounded(figures: Mapping[str, Any]) -> Any:
    """Figures whose interval is too narrow for six digits get more, so that it keeps a width."""
    short = {name: six_digits(value) for name, value in figures.items()}
    if short.get("ci_low") is None or short["ci_low"] < short["ci_high"]:
        return short
    return {name: twelve_digits(value) for name, value in figures.items()}
