"""Users' files: texts, data sets, tables and lists."""
