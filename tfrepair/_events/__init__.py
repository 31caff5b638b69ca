"""What the payloads mean: the schema, the kinds of series, and edits that keep all other bytes."""
