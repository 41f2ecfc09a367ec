"""The core of the formats that are trees of spans."""
