"""A deterministic simulator for testing the harnesses of computer-use agents."""
