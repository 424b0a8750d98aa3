"""What background jobs share: enqueuing, heartbeats and batches."""
