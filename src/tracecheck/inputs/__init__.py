"""From files and URLs to JSON records."""
