"""What a call did: the table of tools, the shell reader, effects on files, and test runs."""
