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


def test_text_that_passed_excuses_none_on_another_ground(open_page, assert_accessible):
    page, text = open_page(), "<p style='color: black'>The same words</p>"
    on_white = f"<div style='background: white'>{text}</div>"
    page.set_content(PAGE + on_white)
    assert_accessible(page)

    for ground in ("background: #333", "background: white; opacity: .3"):
        page.set_content(PAGE + on_white + f"<div style='{ground}'><div>{text}</div></div>")
        with pytest.raises(AssertionError, match="color-contrast"):
            assert_accessible(page)


def test_a_field_that_was_hidden_is_measured_once_it_shows(open_page, assert_accessible):
    page = open_page()
    page.set_content(PAGE + "<input aria-label=Note value='Pale words' style='color: #ccc; background: white' hidden>")
    assert_accessible(page)

    page.evaluate("document.querySelector('input').hidden = false")
    with pytest.raises(AssertionError, match="color-contrast"):
        assert_accessible(page)
