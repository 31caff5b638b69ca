"""`check`: report what is wrong, by a project's own rules."""
