"""One folder for each screen, with its panes."""
