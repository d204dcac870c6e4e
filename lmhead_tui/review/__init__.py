"""The user's decisions: their database, and the files that they are read from."""
