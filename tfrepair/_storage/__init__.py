"""Where logs are read from and written to. Later layers see only `Store` and `StoredFile`."""
