"""What can be told about a file without its reader."""
