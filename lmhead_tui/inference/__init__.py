"""All that runs the model: glitch verification and logit geometry."""
