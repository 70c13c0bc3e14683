"""Vendor formats and action dialects, to and from the core types."""
