"""The option `by`: a model for each group of rows. Start at `fit.py`."""
