"""Topics and bytes to records. Nothing here raises on bad input."""
