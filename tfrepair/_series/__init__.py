"""The surviving values as arrays."""
