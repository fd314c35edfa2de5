"""Term blocks: each is a run of the design's columns that are made in one way."""
