"""Audit what a language model's output matrix has learned."""
