"""Regular languages: patterns read into them, and questions about them answered."""
