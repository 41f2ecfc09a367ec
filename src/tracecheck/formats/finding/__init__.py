"""From the paths that a user names to the list of traces, in the order in which they are read."""
