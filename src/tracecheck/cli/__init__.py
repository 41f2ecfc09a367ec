"""The commands: read flags, call the API, print."""
