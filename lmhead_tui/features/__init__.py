"""One folder for each job, from its arithmetic to its result types."""
