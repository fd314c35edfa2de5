"""The peers: how each is installed and run. Nothing is imported here, since peers load it too."""
