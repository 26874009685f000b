"""An online forest whose leaves vote with their certainty."""
