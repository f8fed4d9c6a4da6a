"""The testbed on this machine."""
