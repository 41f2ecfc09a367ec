"""The one parser of messages and their content, which lists, spans and transcripts share."""
