"""The reference of the rule file, made from its models: for a terminal, as Markdown, and as a JSON Schema."""
