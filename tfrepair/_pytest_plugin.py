"""The pytest plugin. Pytest imports it in every session, so it loads nothing until it is used."""
