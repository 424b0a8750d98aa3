"""JSON Schema, and the expressions in hooks and evals (CEL)."""
