"""Learns a rule file from runs that are known to be good."""
