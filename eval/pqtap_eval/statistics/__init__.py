"""What follows from results. Nothing here knows of SQL or figures."""
