#!/usr/bin/env python
"""The `fleetdash` command, for a checkout."""

from fleetdash.cli import main

if __name__ == "__main__":
    main()
