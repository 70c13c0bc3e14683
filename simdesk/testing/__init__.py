"""simdesk inside the user's own tests."""
