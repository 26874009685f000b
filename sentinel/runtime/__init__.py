"""The service loop: intake, commit order, recovery, checkpoints, outbox and changes of settings."""
