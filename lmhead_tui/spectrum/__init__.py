"""The streamed SVD and the measures that follow from it."""
