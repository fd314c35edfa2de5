"""Options, fitting, tuning, the fitted model and its exports."""
