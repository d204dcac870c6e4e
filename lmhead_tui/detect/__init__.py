"""What deserves a look: glitch tokens, sensitive tokens and their neighbours."""
