"""What every command needs first: a database that is reachable and migrated."""
