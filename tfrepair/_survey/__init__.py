"""What happened to each run, and the page that draws it for `inspect`, `repair` and `merge`."""
