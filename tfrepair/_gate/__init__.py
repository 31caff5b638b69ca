"""What makes `check` a gate: its rules and settings, and the formats that CI systems read."""
