"""The review database: its tables and migrations, and how records get into it."""
