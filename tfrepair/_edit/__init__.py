"""`edit`: drops, thins, moves and renames the values of a repaired history."""
