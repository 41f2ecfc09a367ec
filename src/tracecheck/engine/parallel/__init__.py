"""One check shared out to several processes, or to a cluster."""
