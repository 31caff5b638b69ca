"""Reads each file once, and sums it up in blocks and segments."""
