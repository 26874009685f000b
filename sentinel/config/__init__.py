"""Frozen settings. Every field has a default that is right for most users."""
