"""From bytes to typed columns, and back."""
