"""`repair`: write a clean copy of event logs or of a table."""
