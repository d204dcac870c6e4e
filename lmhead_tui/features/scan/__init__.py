"""Find tokens in the user's data."""
