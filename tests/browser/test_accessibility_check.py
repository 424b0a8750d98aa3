import pytest

PAGE = "<html lang=en style='color-scheme: light dark'><title>A page</title><body style='background: Canvas'>"


def test_the_check_sees_faults_in_either_scheme(open_page, assert_accessible):
    page = open_page()
    for body, fault in [
        ("<p style='color: #222'>Dark on dark</p>", "dark: color-contrast"),
        ("<p style='color: #eee'>Light on light</p>", "light: color-contrast"),
        ("<input>", "light: label"),
    ]:
        page.set_content(PAGE + body)
        with pytest.raises(AssertionError, match=fault):
            assert_accessible(page)
