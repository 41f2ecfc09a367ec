"""Tests on tool names, arguments and text."""
