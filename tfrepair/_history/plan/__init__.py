"""Lays out what survives as runs and files, with the findings that say why."""
