"""Everything with I/O."""
