"""The commands: read flags, call the engine, print."""
