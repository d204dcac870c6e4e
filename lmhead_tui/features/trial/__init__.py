"""Try a repair or a ban list on the words, added tokens and chats that it touches."""
