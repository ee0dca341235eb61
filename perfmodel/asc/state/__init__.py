"""What one call leaves behind for the next: flag ids, mutexes, signals and modes."""
