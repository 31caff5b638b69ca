"""Turns paths into planned runs, and hands each to a command's task."""
