"""`edit` and `merge`: drop, thin, move, rename and join the values of repaired histories."""
