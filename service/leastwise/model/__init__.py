"""A fitted model: how it is stored, and how it predicts."""
