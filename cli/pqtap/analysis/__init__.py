"""What `pqtap analyze` prints for people to read. It needs no database."""
