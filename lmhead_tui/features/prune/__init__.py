"""A smaller vocabulary: the plan, its cost and the new checkpoint."""
