from tests.review.reviewed import (
    foreign_model,
    model,
    other_machine,
    own_cache,
    shared_cache,
    tuned_model,
)

__all__ = ["foreign_model", "model", "other_machine", "own_cache", "shared_cache", "tuned_model"]
