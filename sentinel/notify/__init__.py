"""Notifications: what is worth telling a person, in which words, and getting it to their services."""
