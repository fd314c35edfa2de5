"""Leastwise fits and serves regression models over HTTP."""

__version__ = "0.1.0"
