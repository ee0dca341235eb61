"""What a simulation means: its trace as a table, its totals, and what limits it."""
