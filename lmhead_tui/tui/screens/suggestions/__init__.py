"""Tokens near known ones, and concentrated vectors."""
