"""A run's records as a table: JSON Lines, CSV, xlsx or Parquet."""
