"""The sample fleets, the made-up world that they work on, and the simulated model."""
