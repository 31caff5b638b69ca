"""Writes to OUT: each run whole or not at all, and never over anything that is not ours."""
