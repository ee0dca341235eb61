"""Launches: their options, the device that they run on, and their results."""
