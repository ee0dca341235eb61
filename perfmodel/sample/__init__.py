"""Doing less: iterations that are predicted and not run, and time that is not simulated."""
