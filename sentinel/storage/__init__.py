"""The journal and the snapshots, on SQLite or JetStream, and history."""
