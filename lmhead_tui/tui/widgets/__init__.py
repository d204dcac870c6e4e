"""What screens are built from: panes, tables, plots and forms."""
