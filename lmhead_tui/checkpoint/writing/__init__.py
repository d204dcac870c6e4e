"""Write a changed copy of a checkpoint."""
