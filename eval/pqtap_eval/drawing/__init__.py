"""One chart and one table, and how they name, colour and break into pages. Nothing here knows of papers."""
