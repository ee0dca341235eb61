"""Vector functions (950 only): their instructions, and how they are traced."""
