"""One module for each command, or family of commands. Each registers itself on import."""
