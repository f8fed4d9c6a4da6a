"""Statistics, tables and figures, from the database alone."""
