"""Bytes in; batches of records and spans of damage out. Nothing here decides what survives."""
