"""The reference harness."""
