"""The parts of `sentinel robustness`."""
