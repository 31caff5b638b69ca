"""The command line: one module for each command. It only parses and renders."""
