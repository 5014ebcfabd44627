"""A run's summary and its report page."""
