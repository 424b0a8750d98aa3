"""What the sample fleets work on: made-up sites and services, served on loopback."""
