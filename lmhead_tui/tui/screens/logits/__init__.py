"""Logit geometry on a text or a prompt."""
