"""The keys of the pane in use."""
