"""Runs fleets of Claude agents and explains what they did."""
