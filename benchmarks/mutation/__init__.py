"""Damage real checkpoints at random, and count how many of them `diagnose` fails."""
