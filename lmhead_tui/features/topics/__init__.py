"""Topics: directions in the head along which a few related tokens stand out."""
