"""Divides a handshake's time among causes. docs/comparing.md defines them."""
