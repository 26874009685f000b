"""Items that several workers label: their consensus, and what that says of each worker."""
