"""Makes every form happen once, with no code in its view. Start at `middleware.py`.

That stops repeats, and not stale pages. A form that edits something also carries what it was opened with, so that its
view can merge the two changes or refuse.
"""
