"""Marks for single cases of a test."""

import pytest


def sampled(*values):
    """A case that `make test` leaves to CI's sample."""
    return pytest.param(*values, marks=[pytest.mark.heavy, pytest.mark.sample])
