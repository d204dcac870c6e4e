"""The user's decisions: their database, the queue, import and the gate."""
