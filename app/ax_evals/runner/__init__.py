"""Runs a task over a version's cases and grades it. A task reports its steps and its cost with these two functions."""

from ax_evals.runner.trace import add_event, add_usage

__all__ = ["add_event", "add_usage"]
