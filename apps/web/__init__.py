"""Reading the web: requests under the address rule, and pages as text."""
