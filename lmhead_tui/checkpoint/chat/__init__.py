"""Chat templates and stop settings: where they are kept, and what they render."""
