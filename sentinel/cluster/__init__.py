"""What several machines add: leases, the relay and the merged view."""
