"""Span trees: one core, with the containers and vocabularies of OpenTelemetry."""
