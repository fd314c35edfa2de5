"""Additive models: a curve for each column and a surface for the pairs that matter.

Start at `fit.py`. docs/gam.md explains the method.
"""
