"""A world shown on Xvfb."""
