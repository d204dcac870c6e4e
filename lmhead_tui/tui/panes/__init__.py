"""The boxes on a screen. They share state that the screen gives them, and never import each other."""
