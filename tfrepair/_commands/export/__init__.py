"""`export`: the surviving data as tables and media."""
