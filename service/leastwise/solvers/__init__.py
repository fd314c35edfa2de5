"""Arrays in, arrays out: one file a method."""
