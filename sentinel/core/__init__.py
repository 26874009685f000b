"""The engine and its snapshots: deterministic, with no clock and no I/O."""
