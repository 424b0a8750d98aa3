from argparse import ArgumentParser
from typing import Any

from apps.accounts import audit, sign_in_links, users
from apps.accounts.models import User
from apps.core.errors import Invalid, NotFound
from apps.core.text import did_you_mean, storable
from apps.startup.commands import FleetdashCommand
from apps.web import links


class Command(FleetdashCommand):
    help = "Prints a link that works once, for someone who is locked out. Set FLEETDASH_URL as for the server."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("email", nargs="?", help="whose; leave it out for a link that creates the first account")
        parser.add_argument("--password", action="store_true", help="let them choose a new password")
        parser.add_argument("--administrator", action="store_true", help="also make them an administrator")

    def handle(self, *, email: str | None, password: bool, administrator: bool, **options: Any) -> None:
        if email is None:
            if sign_in_links.anyone_can_sign_in():
                raise Invalid("Say whose link you want: `fleetdash link EMAIL`.")
            path = sign_in_links.first_user_path()
        else:
            user = _user(email)
            if administrator:
                users.make_administrator(user, actor=audit.COMMAND_LINE)
            path = sign_in_links.password_path_for(user) if password else sign_in_links.path_for(user)
            audit.record(audit.COMMAND_LINE, "user.link", subject=user.email)
        self.stdout.write(links.absolute(path))


def _user(email: str) -> User:
    user = User.objects.filter(email__iexact=storable(email.strip())).first()
    if user is None:
        hint = did_you_mean(email, User.objects.values_list("email", flat=True))
        raise NotFound(f"Nobody has the address {email!r}.{hint}")
    if not user.is_active:
        raise Invalid(f"{user.email} is switched off. An administrator can switch the account on again.")
    return user
