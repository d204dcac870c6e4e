"""Compare two models: their lineage, what the later one was taught, and their heads in detail."""
