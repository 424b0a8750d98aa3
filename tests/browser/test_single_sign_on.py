import re

from playwright.sync_api import expect

from tests.support.authenticator import Phone
from tests.support.openid import running_provider


def test_an_administrator_sets_up_single_sign_on_and_codes_and_comes_back_by_them(
    page, open_page, administrator, live_server, assert_accessible
):
    def sign_in_at_provider(tab):
        tab.locator("input[name=sub]").fill("administrator")
        tab.locator("input[name=sub]").press("Enter")

    page.on("dialog", lambda dialog: dialog.accept())
    with running_provider() as provider:
        provider.knows("administrator", email=administrator.email, email_verified=True)
        values = provider.register(live_server.url)
        phone_sized = open_page(width=390)
        for tab in (page, phone_sized):  # the provider's page would fetch its styles from the internet
            tab.route(re.compile(r"^https?://(?!localhost:|127\.0\.0\.1:)"), lambda route: route.fulfill(body=""))

        page.goto("/")
        page.get_by_role("link", name="Sign-in", exact=True).click()
        for name, value in values.items():
            page.locator(f"[name={name}]").fill(value)
        assert_accessible(page)
        page.get_by_role("button", name="Test and save").click()
        sign_in_at_provider(page)
        page.get_by_role("button", name="Make single sign-on the only way in").click()
        expect(page.get_by_role("button", name="Allow passwords")).to_be_visible()

        page.get_by_role("link", name="set up your own").click()
        expect(page.get_by_role("img", name="QR code")).to_be_visible()
        assert_accessible(page)
        phone = Phone(page.content())
        page.get_by_label("Authenticator code").fill(phone.code())
        page.get_by_role("button", name="Turn on").click()
        expect(page.get_by_role("listitem")).to_have_count(10)
        assert_accessible(page)

        phone_sized.goto("/alerts/")
        phone_sized.get_by_role("button", name="Continue with single sign-on").click()
        sign_in_at_provider(phone_sized)
        phone_sized.get_by_label("Code").fill(phone.code())
        assert_accessible(phone_sized)
        phone_sized.get_by_role("button", name="Sign in").click()
        expect(phone_sized).to_have_url(f"{live_server.url}/alerts/")
