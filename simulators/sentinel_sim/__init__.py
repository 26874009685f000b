"""Seeded fleets, faults and attacks, with the truth kept apart. Start at `scenarios.simulate`."""
