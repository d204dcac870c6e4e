"""Say what is wrong with a checkpoint, from its head, embedding, tokenizer and configs."""
