"""The exports of tracing platforms, read through the span-tree core."""
