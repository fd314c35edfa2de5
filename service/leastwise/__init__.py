"""Leastwise fits and serves regression models over HTTP."""

__version__ = "0.2.0"
