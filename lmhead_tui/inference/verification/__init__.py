"""Ask the model to repeat tokens: the prompts, who answers them, and in what order."""
