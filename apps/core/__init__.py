"""What every app needs: time, transactions and queries, errors and text."""
