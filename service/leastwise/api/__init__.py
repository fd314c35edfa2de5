"""HTTP: routes, request bodies, problem replies, keys, and the processes that do large work."""
