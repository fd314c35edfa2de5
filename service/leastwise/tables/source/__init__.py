"""Files on the server, read in pieces."""
