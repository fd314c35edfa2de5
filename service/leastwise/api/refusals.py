"""Reasons to refuse a request that have nothing to do with its data."""

from leastwise.errors import LeastwiseError


class Unauthorized(LeastwiseError):
    """No valid key was sent."""


class Forbidden(LeastwiseError):
    """The caller may not do this."""


class TooSlow(LeastwiseError):
    """The client has all but stopped sending its body."""
