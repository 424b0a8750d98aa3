"""Short ways to read a page as the tools do."""

import pytest

from apps.web import pages
from apps.web.content import PageUnreadable, Selection


def fetch_page(url, baseline=None, timeout=20, **selection):
    page = pages.PageReader(timeout=timeout).read(url, Selection(**selection), baseline)
    if objection := pages.objection(page, baseline):
        raise PageUnreadable(objection)
    return page


def reason(url, **options):
    with pytest.raises(PageUnreadable) as raised:
        fetch_page(url, **options)
    return str(raised.value)
