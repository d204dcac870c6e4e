"""The explorer's screens: each arranges panes and wires them together."""
