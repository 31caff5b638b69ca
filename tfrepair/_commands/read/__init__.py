"""`read`: the repaired history in memory."""
