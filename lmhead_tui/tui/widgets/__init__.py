"""What panes are drawn with: lines of styled text, tables, plots and forms."""
