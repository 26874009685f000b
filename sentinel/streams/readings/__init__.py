"""Sensor readings, judged against each source's peers and its own past."""
