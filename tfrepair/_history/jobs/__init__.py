"""Decides, from summaries, which folders hold launches of one job."""
