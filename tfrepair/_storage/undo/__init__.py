"""Swaps event files where they lie, and keeps the originals so that `undo` can restore them."""
