"""What the runs list, the trace page and the comparison show. Nothing here writes."""
