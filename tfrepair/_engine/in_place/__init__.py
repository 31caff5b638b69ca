"""Changes logs where they lie."""
