"""What a call did: the table of tools, the shell reader, and paths."""
