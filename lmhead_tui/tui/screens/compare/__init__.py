"""Two heads against each other."""
