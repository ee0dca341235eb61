"""The shipped chip files."""
