"""Message lists: one core, and a dialect for each API."""
