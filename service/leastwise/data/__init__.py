"""The rows of a fit, in memory, in files or on a cluster, and how they fall into folds."""
