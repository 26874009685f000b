"""The state folder: its lock, the journal, the snapshots and backups."""
