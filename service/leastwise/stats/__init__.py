"""Metrics, inference, diagnostics and intervals."""
