"""What an authenticator app does, by RFC 6238."""

import re
import time
from base64 import b32decode

from cryptography.hazmat.primitives.hashes import SHA1
from cryptography.hazmat.primitives.twofactor.totp import TOTP


class Phone:
    def __init__(self, setup_page):
        self.key = re.search(r"otpauth://totp/[^\"]*secret=(\w+)", setup_page)[1]

    def code(self, seconds_on=0):
        return TOTP(b32decode(self.key), 6, SHA1(), 30).generate(time.time() + seconds_on).decode()


def set_up_codes(client):
    """For a client that is signed in."""
    phone = Phone(client.get("/profile/codes/on/").text)
    page = client.post("/profile/codes/on/", {"code": phone.code()}, follow=True).text
    phone.recovery_codes = re.findall(r"<li>(\d{8})</li>", page)
    return phone
