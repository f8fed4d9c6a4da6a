"""The views, read once into frozen, typed results. Nothing here knows of figures or wording."""
