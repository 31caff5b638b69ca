"""The surviving data as tables and media, in memory that does not grow with the log."""
