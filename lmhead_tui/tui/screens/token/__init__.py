"""One token's detail."""
