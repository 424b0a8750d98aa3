"""What `fleetdash doctor` looks at. It changes nothing, and unless asked to connect, calls no outside service."""

from collections.abc import Callable, Iterator
from dataclasses import replace

from django.conf import settings
from django.db import DatabaseError, InterfaceError, connection
from django.urls import reverse

from apps.connections import standing
from apps.core import outages
from apps.engine.models import Process
from apps.fleets import needs, secret_values
from apps.fleets.checks import model_choice
from apps.fleets.models import Fleet
from apps.fleets.spec import DEFAULT_MODEL, Destination, FleetSpec
from apps.llm import catalog, hosts, prices
from apps.llm.models import ModelList
from apps.operations import probes
from apps.operations.findings import Finding, State
from apps.outbox.mail_server import MailServer
from apps.privacy import secrets
from apps.startup.migrating import pending_migrations
from apps.vault import keys, loaded, store
from apps.vault.connections import Setting
from apps.web import links


def examine(*, connect: bool = False) -> Iterator[Finding]:
    stored: list[Fleet] = []
    fleets: list[FleetSpec] = []
    yield (finding := _database())
    if finding.state == State.OK:
        yield (finding := _migrations())
    yield _broker()
    if finding.state == State.OK:
        loaded.refresh()
        stored = list(Fleet.objects.order_by("slug"))
        fleets = [fleet.spec for fleet in stored]
        yield _processes("Workers", Process.Kind.WORKER, without="no run starts")
        yield _processes("Scheduler", Process.Kind.SCHEDULER, without="no schedule fires and nothing times out")
        yield _encryption()
        yield _model_list(fleets)
    else:
        for subject in ("Workers", "Scheduler", "Encryption", "Models"):
            yield Finding(subject, State.WARNING, "Not known until the database is ready.")

    def tried(finding: Finding, probe: Callable[[], Finding]) -> Finding:
        if finding.state != State.OK:
            return finding
        return probe() if connect else replace(finding, text=f"{finding.text} Add --connect to try it.")

    yield tried(_model_key(), lambda: probes.models(_models(fleets) or [DEFAULT_MODEL]))
    yield from (_prices(fleets), _secrets(stored), _extensions(fleets))
    yield tried(_slack(fleets), probes.slack_app)
    yield tried(_mail(fleets), probes.mail_server)


def _database() -> Finding:
    on_sqlite = connection.vendor == "sqlite"
    where = f"{connection.display_name}, {connection.settings_dict['NAME']}"
    if outages.disk_is_full():
        return Finding("Database", State.FAULT, f"{where}: {outages.DISK_FULL}", "Free some space on it.")
    try:
        # Past the pool, which would only say that it timed out.
        connection.Database.connect(**connection.get_connection_params()).close()  # type: ignore[attr-defined]
        connection.introspection.table_names()
    except (connection.Database.Error, DatabaseError, InterfaceError) as error:  # type: ignore[attr-defined]
        remedy = "Check FLEETDASH_HOME, or restore a backup." if on_sqlite else "Start it, or correct DATABASE_URL."
        return Finding("Database", State.FAULT, f"{where}: {' '.join(str(error).split())}", remedy)
    return Finding("Database", State.OK, where)


def _migrations() -> Finding:
    if pending := pending_migrations():
        return Finding("Migrations", State.FAULT, f"{pending} are not applied.", "Run `fleetdash migrate`.")
    return Finding("Migrations", State.OK, "All are applied.")


def _broker() -> Finding:
    if not settings.REDIS_URL:
        return Finding("Broker", State.OK, "Inside `fleetdash up`. Separate processes would need REDIS_URL.")
    import redis

    try:
        with redis.Redis.from_url(settings.REDIS_URL, socket_connect_timeout=3, socket_timeout=3) as client:
            client.ping()
    except (redis.RedisError, ValueError) as error:
        return Finding("Broker", State.FAULT, f"Redis does not answer: {error}", "Start it, or correct REDIS_URL.")
    return Finding("Broker", State.OK, "Redis answers.")


def _processes(subject: str, kind: Process.Kind, *, without: str) -> Finding:
    if alive := Process.objects.alive(kind).count():
        return Finding(subject, State.OK, f"{alive} running.")
    command = kind if settings.REDIS_URL and connection.vendor == "postgresql" else "up"
    return Finding(subject, State.FAULT, f"None is running, so {without}.", f"Run `fleetdash {command}`.")


def _encryption() -> Finding:
    if lost := store.unreadable():
        text = f"No key opens these: {'; '.join(entry.label for entry in lost)}."
        remedy = f"Put the key back, in {keys.VARIABLE} or as a line of {keys.file()}. Or set each of them again."
        return Finding("Encryption", State.FAULT, text, remedy)
    if not (current := keys.current()):
        return Finding("Encryption", State.OFF, "Nothing is stored encrypted yet.")
    if len(current[0]) < keys.SHORTEST_GOOD:
        remedy = "Put one from `openssl rand -hex 32` before it, and run `fleetdash rekey`."
        return Finding("Encryption", State.WARNING, "The key is short enough to be guessed.", remedy)
    place = keys.VARIABLE if keys.in_environment() else keys.file()
    return Finding("Encryption", State.OK, f"The key is in {place}. No backup holds it, so keep a copy.")


def _model_key() -> Finding:
    if settings.FLEETDASH_SIMULATED_MODEL:
        return Finding("Model key", State.OFF, "This is the demo's folder, with its simulated model.")
    if problem := hosts.missing_credentials():
        return Finding("Model key", State.FAULT, "Every run would fail.", f"{problem} See {_page('connections:model')}")
    return Finding("Model key", State.OK, f"Set up for {settings.FLEETDASH_MODEL_HOST}.{_source(Setting.MODEL_KEY)}")


def _model_list(fleets: list[FleetSpec]) -> Finding:
    if faults := [f"{fleet.fleet}, {problem}" for fleet in fleets for problem in model_choice.problems(fleet)]:
        return Finding("Models", State.WARNING, " ".join(faults), "Correct the role, in Admin or in its file.")
    if listed := catalog.current_list():
        return Finding("Models", State.OK, f"The API lists {len(listed)}, and names are checked against them.")
    stored = ModelList.objects.first()
    if stored and stored.problem:
        reason = stored.problem
    else:
        reason = "No worker has fetched one lately with this address and key."
    return Finding("Models", State.OFF, f"Names are not checked, for want of the API's list. {reason}")


def _prices(fleets: list[FleetSpec]) -> Finding:
    if fault := prices.configuration_fault():
        remedy = 'Set FLEETDASH_PRICES to {"MODEL": {"input": 3, "output": 15}}, in dollars for a million tokens.'
        return Finding("Prices", State.FAULT, fault, remedy)
    if unpriced := [model for model in _models(fleets) if not prices.has_price(model)]:
        text = f"None for {', '.join(unpriced)}, so its cost is unknown and a budget in dollars stops its runs."
        page = _page("admin:llm_modelprice_changelist")
        remedy = f"Enter it at {page} as an administrator, or set FLEETDASH_PRICES."
        return Finding("Prices", State.WARNING, text, remedy)
    return Finding("Prices", State.OK, "Every model in use has one.")


def _secrets(fleets: list[Fleet]) -> Finding:
    if settings.FLEETDASH_SIMULATED_MODEL:
        return Finding("Secrets", State.OFF, "The demo sets its own.")
    remedies = [
        f"Set ${{{secret.name}}} at {_page('backoffice:secrets', fleet.slug)}{_or_in_environment(secret)}."
        for fleet in fleets
        for secret in secret_values.listed(fleet)
        if secret.problem and secret.paths
    ]
    if remedies:
        return Finding("Secrets", State.FAULT, "A fleet names a secret that has no value for it.", " ".join(remedies))
    return Finding("Secrets", State.OK, "Every one that a fleet names has a value.")


def _or_in_environment(secret: secret_values.Secret) -> str:
    if secret.own:
        return " again"
    if secret.is_withheld:
        return f" or let the environment's serve that fleet at {_page('connections:confinement', secret.name)}"
    return f" or {secrets.PREFIX}{secret.name} for every process"


def _extensions(fleets: list[FleetSpec]) -> Finding:
    if missing := [f"{fleet.fleet}, {problem}" for fleet in fleets for problem in needs.missing_extensions(fleet)]:
        remedy = "Install the package beside fleetdash, or correct the name in the fleet file."
        return Finding("Extensions", State.FAULT, " ".join(missing), remedy)
    return Finding("Extensions", State.OK, "Every one that a fleet names is installed.")


def _slack(fleets: list[FleetSpec]) -> Finding:
    listening = [f.fleet for f in fleets if any(each.slack for role in f.roles.values() for each in role.triggers)]
    posting = [fleet.fleet for fleet in fleets if any(each.slack for each in _destinations(fleet))]
    hears, page = Setting.SLACK_APP_TOKEN.is_set or Setting.SLACK_SIGNING_SECRET.is_set, _page("slack:settings")
    if problem := _unreadable(Setting.SLACK_BOT_TOKEN, Setting.SLACK_APP_TOKEN, Setting.SLACK_SIGNING_SECRET):
        return Finding("Slack", State.FAULT, problem, f"See {page}")
    if not Setting.SLACK_BOT_TOKEN.is_set:
        remedy = f"Set it up at {page} or with SLACK_BOT_TOKEN."
        if users := sorted({*listening, *posting}):
            return Finding("Slack", State.FAULT, f"Not set up, but used by {', '.join(users)}.", remedy)
        return Finding("Slack", State.WARNING if hears else State.OFF, "No bot token; no fleet uses Slack.", remedy)
    if listening and not hears:
        remedy = f"Enter the app-level token (Socket Mode) or the signing secret (Events API) at {page}"
        return Finding("Slack", State.FAULT, f"No mention can reach {', '.join(listening)}.", remedy)
    text = f"Set up to post{' and to listen' if hears else ''}.{_source(Setting.SLACK_BOT_TOKEN)}"
    return Finding("Slack", State.OK, text)


def _mail(fleets: list[FleetSpec]) -> Finding:
    if problem := _unreadable(Setting.MAIL_SERVER):
        return Finding("Mail", State.FAULT, problem, f"See {_page('connections:mail')}")
    if server := MailServer.in_use():
        return Finding("Mail", State.OK, f"From {server.sender}.{_source(Setting.MAIL_SERVER)}")
    remedy = f"Set it up at {_page('connections:mail')} or with EMAIL_URL."
    if users := [fleet.fleet for fleet in fleets if any(each.email for each in _destinations(fleet))]:
        return Finding("Mail", State.FAULT, f"Not set up, but used by {', '.join(users)}.", remedy)
    return Finding("Mail", State.OFF, "Owners get no alerts or invitations by mail.", remedy)


def _source(setting: Setting) -> str:
    found = standing.of(setting)
    if not (found.stored and found.in_environment):
        return ""
    if found.stored.problem:
        return " The environment's value is used, since the browser's cannot be read."
    return " The browser's value is used, and not the environment's."


def _unreadable(*settings: Setting) -> str:
    return next((each.chosen.problem for each in settings if each.chosen and each.chosen.problem), "")


def _page(name: str, *arguments: str) -> str:
    return links.absolute(reverse(name, args=arguments))


def _models(fleets: list[FleetSpec]) -> list[str]:
    return sorted({model for fleet in fleets for _, model in model_choice.named(fleet)})


def _destinations(fleet: FleetSpec) -> list[Destination]:
    return [*fleet.alerts, *(each for role in fleet.roles.values() for each in role.deliver)]
