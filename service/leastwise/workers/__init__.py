"""Child processes for work that would stall the event loop, or must be stoppable."""
