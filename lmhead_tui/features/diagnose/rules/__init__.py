"""One rule a file. table.py registers them."""
