"""The simulated model: rules that answer from the request alone, behind the Messages API."""
