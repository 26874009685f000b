"""Labelled items, judged by a certainty-weighted forest."""
