"""The parts of a comparison. `audit.compare` puts them together."""
