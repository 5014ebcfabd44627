"""Alembic migrations, which a store runs when it is opened."""
