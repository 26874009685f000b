"""The daemon's own connection to the broker."""
