"""Models, aliases and jobs as JSON files in a folder that replicas share."""
