"""The inside of `traces.writer`: plain SQL, since building model instances would cost more than the writes."""
