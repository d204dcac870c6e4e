"""The conclusion, and the checkpoint's problems."""
