"""Follows logs that are still being written, and mirrors them."""
