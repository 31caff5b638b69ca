"""Serves the replies for fixtures or logs."""
