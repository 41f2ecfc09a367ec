"""Gates: checks on an answer by a command, a schema, a judge or self-consistency."""
