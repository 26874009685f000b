"""The daemon's store in its state folder: a journal in SQLite, snapshot files, and backups of both."""
