"""The commands: each parses its arguments, calls the audit and prints."""
