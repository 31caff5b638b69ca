"""Writes arrays as CSV, JSON Lines or Parquet, in memory that does not grow with the log."""
