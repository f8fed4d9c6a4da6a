"""Campaigns: plans that are carried out run by run, and survive whatever interrupts them."""
