"""From JSON records to events. A trace format is known only to its reader."""
