"""A folder for each kind of report, and in it a module for each output format."""
