"""Run the model before and after its repair."""
