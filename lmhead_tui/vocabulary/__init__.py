"""Each id's bytes, kind, script and printable form."""
