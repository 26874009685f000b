"""One stream from journal entries to publications. It reads no clock, and knows no broker or store."""
