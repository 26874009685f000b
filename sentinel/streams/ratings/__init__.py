"""Ratings, judged for push and nuke attacks."""
