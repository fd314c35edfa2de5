"""From a table and options to a model. `fit` names the steps, and each has its file."""
