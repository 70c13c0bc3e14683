"""A world over HTTP."""
