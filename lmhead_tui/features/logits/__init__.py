"""Logit geometry: how a causal model's sorted logits fall with rank on real text."""
