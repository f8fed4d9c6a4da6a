"""What the local testbed and a lab have in common: nodes, hosts, the capture and the link."""
