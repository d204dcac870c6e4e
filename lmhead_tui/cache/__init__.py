"""Named arrays and a manifest on disk, written atomically under a lock."""
