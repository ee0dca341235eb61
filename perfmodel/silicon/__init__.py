"""Real boards: their published timings, their profiles, and fitting a chip to either."""
