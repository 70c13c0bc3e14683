"""What leads a harness's `PYTHONPATH`: modules that take the place of others of the same name."""
