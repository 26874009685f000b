"""Reproduce both papers."""
