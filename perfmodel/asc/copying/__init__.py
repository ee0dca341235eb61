"""What the copies of a vector core are made of, and their rarer forms."""
