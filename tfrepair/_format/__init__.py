"""The bytes of an event file: records, the events in them, and file names. It has no policy."""
