from tests.review.reviewed import shared_cache, tuned_model

__all__ = ["shared_cache", "tuned_model"]
