"""From the bytes of a request to checked options and a table."""
