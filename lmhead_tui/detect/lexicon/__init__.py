"""Lists of sensitive terms, and the tokens that match them."""
