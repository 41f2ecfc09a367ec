"""The events of a run, whatever format recorded them, with their pairing, totals and gaps."""
