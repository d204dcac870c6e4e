"""Retire tokens from a tokenizer, and write its files."""
