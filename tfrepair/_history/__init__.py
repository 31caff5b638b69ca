"""Decides what survives: scan sums up, judge gives verdicts, and locate finds the bytes."""
