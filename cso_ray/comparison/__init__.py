"""The paper's two experiments: its cat swarm beside its rivals, at equal generations and at equal work."""
