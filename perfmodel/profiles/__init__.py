"""Profiles from users' boards, and their operators replayed on the model."""
