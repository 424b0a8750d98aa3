from argparse import ArgumentParser
from typing import Any

from apps.accounts.audit import COMMAND_LINE
from apps.core.errors import Invalid, NotFound
from apps.fleets import permissions, tokens
from apps.fleets.lookup import fleet_named
from apps.fleets.models import ApiToken
from apps.startup.commands import FleetdashCommand


class Command(FleetdashCommand):
    help = "Creates, lists and revokes API tokens."

    def add_arguments(self, parser: ArgumentParser) -> None:
        actions = parser.add_subparsers(dest="action", required=True)
        create = actions.add_parser("create", help="print a new token; by default an administrator's")
        create.add_argument("name", help="what it is for")
        create.add_argument("--fleet", help="make it good for this fleet alone; ingest needs one")
        create.add_argument("--access", choices=ApiToken.Access.values, default="own")
        actions.add_parser("list", help="list the tokens that work")
        actions.add_parser("revoke", help="end a token").add_argument("name", help="its name, or how it starts")

    def handle(self, *, action: str, **options: Any) -> None:
        working = list(ApiToken.objects.filter(revoked_at=None).select_related("fleet", "maker").order_by("pk"))
        if action == "create":
            self._create(options["name"], options["access"], options["fleet"])
        elif action == "revoke":
            self._revoke(options["name"], working)
        else:
            self.stdout.write("\n".join(map(_describe, working)) or "There are no tokens.")

    def _create(self, name: str, access: str, slug: str | None) -> None:
        fleet = None if slug is None else fleet_named(slug)
        token, text = tokens.create_token(name, access=access, fleet=fleet, actor=COMMAND_LINE)
        self.stderr.write(f"Created the token {token.name!r}. It is shown only this once.", style_func=str)
        self.stdout.write(text)

    def _revoke(self, name: str, working: list[ApiToken]) -> None:
        matches = [token for token in working if name == token.name or name.startswith(token.prefix)]
        if not matches:
            raise NotFound("No working token has that name or start. `fleetdash token list` shows them.")
        if len(matches) > 1:
            raise Invalid(
                "\n".join(["Several tokens have that name. Give the start of one:", *map(_describe, matches)])
            )
        tokens.revoke(matches[0], actor=COMMAND_LINE)
        self.stdout.write(f"Revoked the token {matches[0].name!r}.")


def _describe(token: ApiToken) -> str:
    used = f"last used {token.last_used_at:%Y-%m-%d %H:%M} UTC" if token.last_used_at else "never used"
    line = f"{token.prefix}  {token.name}  ({token.access}, {token.fleet or 'every fleet'}, {used})"
    return f"{line}  limited to what {token.maker} may do now" if permissions.is_cut_down(token) else line
