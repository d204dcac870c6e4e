"""Checks on a fine-tune while it runs, which `LmheadCallback` makes for a trainer."""
