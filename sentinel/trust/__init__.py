"""The table of sources, and the only code that changes a source's state."""
