"""Calls to language models, through their makers' SDKs and a cache on disk."""
