"""A reader for each format, and the rule that finds a table among its notes."""
