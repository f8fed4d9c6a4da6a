"""Brings run folders from elsewhere, foreign captures and the published dataset into a results folder."""
