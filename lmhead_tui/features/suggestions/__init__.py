"""Tokens that the lexicon lacks, offered for a person to read."""
