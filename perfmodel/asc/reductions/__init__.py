"""Vector calls that combine lanes."""
