"""The OpenTelemetry protocol: `receive` takes spans in, and `export` gives them out."""
