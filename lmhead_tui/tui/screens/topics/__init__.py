"""The topics screen: the themes, their topics, each topic's tokens, and the mixture."""
