"""The pages. Start at `urls.py`.

A view gets its fleet, role or run from `access.py`, which checks the permission. It lets `Refused` rise, and
`middleware.py` shows that as an error page, as a message on the form's page, or as a toast.

Its template extends `base.html`, and is made of the tags in `templatetags/ui.py` and the classes in
`static/css/fleetdash.css`. A new page needs a link in `templates/shell/navigation.html`, and one in `jump_search.py`.

What stands in `{% live %}` keeps itself up to date: see `live.py`, and `unchanged.py` for making its polls cheap.
"""
