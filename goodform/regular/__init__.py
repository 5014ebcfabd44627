"""Regular languages: how to build them, read them from patterns, and match text against them.

`syntax` parses a regular expression, and `pattern` turns it into a `language`. `search` matches
text against a language, and `quoting` gives the language of its strings as JSON writes them.
"""
