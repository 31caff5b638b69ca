"""The command line: one module for each command. It only parses and renders."""

import gc

# Short-lived tuples by the million, and few cycles: the default collects far too often. It is set
# here so that it holds while typer is imported too.
gc.set_threshold(50_000, 20, 100)
