"""What algorithms work with: training rows as a solver sees them, folds and their scores."""
