"""Explain a prediction: split a next token's logit among topics or singular vectors."""
