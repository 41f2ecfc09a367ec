"""What a call did: the shell reader, and paths."""
