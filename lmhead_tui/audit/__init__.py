"""One model's analysis, vocabulary and review, joined for the front ends."""
