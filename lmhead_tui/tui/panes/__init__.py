"""The boxes on a screen. They share the screen's state, and never import each other."""
