"""Where logs are read from. Everything above this package sees only `Store` and `StoredFile`."""
