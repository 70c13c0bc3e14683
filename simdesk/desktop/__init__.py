"""Windows, widgets, input, accessibility and drawing."""
