"""Text and tables on disk."""
