"""Keeps import paths that earlier releases had."""
