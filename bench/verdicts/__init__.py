"""A seeded simulation of how often intervals miss and verdicts are wrong."""
