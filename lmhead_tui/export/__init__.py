"""What leaves the tool: tables, ban lists and the report."""
