"""From TOML to a compiled rule set."""
