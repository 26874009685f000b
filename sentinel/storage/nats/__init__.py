"""NATS and JetStream, as the workers use them. Nothing else needs nats-py."""
