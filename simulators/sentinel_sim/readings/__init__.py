"""Fleets of sensors."""
