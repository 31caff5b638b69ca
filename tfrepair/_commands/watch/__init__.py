"""`watch`: mirrors logs that are still being written."""
