"""The largest inputs that are read. Each lies well above what published models have."""

MAX_ROWS = 2_097_152
"""The most rows of a head, and so the most tokens of a vocabulary."""
MAX_COLUMNS = 20_480
MAX_TOKENIZER_BYTES = 1 << 28
MAX_JSON_BYTES = 1 << 28
"""The largest config or index of shards."""
MAX_TOKEN_BYTES = 4096
"""The longest token in a format that lists no merges, since finding them takes quadratic time."""
