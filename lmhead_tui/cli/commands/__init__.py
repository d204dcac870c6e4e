"""One module for each command, under its name. It registers itself when it is imported."""
