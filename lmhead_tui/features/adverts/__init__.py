"""Whether spam got into the vocabulary, judged from the tokens in the advert tier."""
