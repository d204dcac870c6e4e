"""From a name or path to the head's rows and the tokenizer."""
