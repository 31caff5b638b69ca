"""What `inspect` shows: a survey of the logs, and the page that draws it."""
