"""Speed against peers and against a bare loop. docs/performance.md has the method and the figures."""
