"""Vector calls that move elements between lanes."""
