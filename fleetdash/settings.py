"""One settings module for a laptop and a cluster; docs/operating.md lists the variables that it reads."""

from pathlib import Path
from urllib.parse import urlsplit

from fleetdash import environment
from fleetdash.environment import env

_PACKAGE = Path(__file__).resolve().parent
# A wheel carries templates, static files and examples inside the package; a checkout has them beside it.
RESOURCES = _PACKAGE if (_PACKAGE / "templates").is_dir() else _PACKAGE.parent

FLEETDASH_DEMO = env.bool("FLEETDASH_DEMO", False)
FLEETDASH_HOME = environment.data_folder(demo=FLEETDASH_DEMO)
FLEETDASH_URL = environment.public_address()
FLEETDASH_PROXIES = environment.count("FLEETDASH_PROXIES")
FLEETDASH_HOSTS = environment.internal_hosts()
FLEETDASH_OIDC = {} if FLEETDASH_DEMO else environment.openid_provider()
FLEETDASH_PRIVATE_HOSTS = [host.strip().lower() for host in env.list("FLEETDASH_PRIVATE_HOSTS", default=[])]
FLEETDASH_CHROMIUM_SANDBOX = env.bool("FLEETDASH_CHROMIUM_SANDBOX", True)
FLEETDASH_WORKER_THREADS = environment.positive("FLEETDASH_WORKER_THREADS", 16)
FLEETDASH_LEASE_SECONDS = environment.positive("FLEETDASH_LEASE_SECONDS", 30)
FLEETDASH_MASK, FLEETDASH_OWN_MASKS = environment.masks()
FLEETDASH_PRICES = env.str("FLEETDASH_PRICES", "")
# Only the demo leaves this mark. Whichever command opens that folder later, its pages say "simulated model".
FLEETDASH_SIMULATED_MARK = FLEETDASH_HOME / "simulated-model"
FLEETDASH_SIMULATED_MODEL = FLEETDASH_SIMULATED_MARK.exists()
FLEETDASH_MODEL_HOST = environment.one_of("FLEETDASH_MODEL_HOST", "anthropic", "bedrock", "vertex")

# The demo never touches the database or the broker of a real installation.
DATABASE_URL = "" if FLEETDASH_DEMO else env.str("DATABASE_URL", "")
REDIS_URL = "" if FLEETDASH_DEMO else env.str("REDIS_URL", "")
DATABASES = {"default": environment.database(DATABASE_URL, folder=FLEETDASH_HOME)}
CELERY_APP = "fleetdash.celery.app"
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"

DEBUG = env.bool("FLEETDASH_DEBUG", False)
SECRET_KEY = environment.secret_key(FLEETDASH_HOME)
ALLOWED_HOSTS = ["127.0.0.1", "localhost", "[::1]", *FLEETDASH_HOSTS, *filter(None, [urlsplit(FLEETDASH_URL).hostname])]
CSRF_TRUSTED_ORIGINS = [*filter(None, [FLEETDASH_URL]), *(f"https://{host}" for host in FLEETDASH_HOSTS)]

# Production mode. A proxy ends TLS, and must be the only way in, since its header is believed.
if urlsplit(FLEETDASH_URL).scheme == "https" and not FLEETDASH_DEMO:
    SECURE_PROXY_SSL_HEADER = ("HTTP_X_FORWARDED_PROTO", "https")
    SECURE_SSL_REDIRECT = SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = True
    SECURE_SSL_HOST = urlsplit(FLEETDASH_URL).netloc
    SECURE_REDIRECT_EXEMPT = ["^healthz$"]
    SECURE_HSTS_SECONDS = 365 * 24 * 3600
    SECURE_HSTS_INCLUDE_SUBDOMAINS = SECURE_HSTS_PRELOAD = True

INSTALLED_APPS = [
    "django.contrib.admin.apps.SimpleAdminConfig",
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.sessions",
    "django.contrib.messages",
    "django.contrib.humanize",
    "django.contrib.staticfiles",
    "django.forms",
    "django_htmx",
    "allauth",
    "allauth.account",
    "allauth.mfa",
    "allauth.socialaccount",
    "apps.startup",
    "apps.submissions",
    "apps.vault",
    "apps.accounts",
    "apps.llm",
    "apps.fleets",
    "apps.traces",
    "apps.knowledge",
    "apps.runs",
    "apps.outbox",
    "apps.memory",
    "apps.budgets",
    "apps.approvals",
    "apps.handoffs",
    "apps.confidential",
    "apps.engine",
    "apps.evals",
    "apps.diagnosis",
    "apps.alerts",
    "apps.observed",
    "apps.replay",
    "apps.erasure",
    "apps.worker",
    "apps.dashboard",
    "apps.slack",
    "apps.demo",
    "apps.operations",
    "apps.backoffice",
]

MIDDLEWARE = [
    "apps.api.middleware.internal_callers",
    "django.middleware.security.SecurityMiddleware",
    "apps.dashboard.static_files.StaticFilesMiddleware",
    "apps.dashboard.middleware.content_security_policy",
    "apps.submissions.middleware.SubmitOnceMiddleware",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "apps.dashboard.middleware.SignInMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "django_htmx.middleware.HtmxMiddleware",
    "allauth.account.middleware.AccountMiddleware",
    "apps.dashboard.middleware.PageMiddleware",
    "apps.confidential.middleware.readers",
    "apps.accounts.middleware.SignInRulesMiddleware",
]

DATA_UPLOAD_MAX_MEMORY_SIZE = 8 * 1024 * 1024
DATA_UPLOAD_MAX_NUMBER_FILES = 100

ROOT_URLCONF = "fleetdash.urls"
WSGI_APPLICATION = "fleetdash.wsgi.application"
TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "DIRS": [RESOURCES / "templates"],
        "APP_DIRS": True,
        "OPTIONS": {
            "builtins": ["apps.submissions.keys"],
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
                "apps.dashboard.access.context",
            ],
        },
    },
]
FORM_RENDERER = "django.forms.renderers.TemplatesSetting"  # so that widgets find their templates with the others

STATIC_URL = "/static/"
STATICFILES_DIRS = [RESOURCES / "static"]
STORAGES = {
    "default": {"BACKEND": "django.core.files.storage.FileSystemStorage"},
    "staticfiles": {"BACKEND": "apps.dashboard.static_files.FingerprintedStorage"},
}
WHITENOISE_USE_FINDERS = True  # so that no installation needs a collectstatic step

AUTH_USER_MODEL = "accounts.User"
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": "django.contrib.auth.password_validation.MinimumLengthValidator", "OPTIONS": {"min_length": 10}},
    {"NAME": "django.contrib.auth.password_validation.CommonPasswordValidator"},
]
LOGIN_URL = "/sign-in/"
LOGIN_REDIRECT_URL = "/"
LOGOUT_REDIRECT_URL = LOGIN_URL

ACCOUNT_ADAPTER = "apps.accounts.adapters.AccountAdapter"
ACCOUNT_USER_MODEL_USERNAME_FIELD = None
ACCOUNT_LOGIN_METHODS = {"email"}
ACCOUNT_SIGNUP_FIELDS = ["email*", "password1*"]
ACCOUNT_EMAIL_VERIFICATION = "none"
ACCOUNT_SESSION_REMEMBER = True
ACCOUNT_REAUTHENTICATION_METHODS = ["password", "mfa"]
ACCOUNT_RATE_LIMITS = False  # apps.accounts.throttle counts instead
MFA_ADAPTER = "apps.accounts.adapters.CodesAdapter"
MFA_TOTP_ISSUER = "fleetdash"
MFA_TOTP_TOLERANCE = 1  # a phone's clock may be half a minute off
SOCIALACCOUNT_ADAPTER = "apps.backoffice.views.single_sign_on.ProviderAdapter"
CACHES = {"default": {"BACKEND": "django.core.cache.backends.db.DatabaseCache", "LOCATION": "accounts_cacheentry"}}

# Nor does the demo use a real installation's Slack app or mail server.
SLACK_BOT_TOKEN = "" if FLEETDASH_DEMO else env.str("SLACK_BOT_TOKEN", "").strip()
SLACK_SIGNING_SECRET = "" if FLEETDASH_DEMO else env.str("SLACK_SIGNING_SECRET", "").strip()
SLACK_APP_TOKEN = "" if FLEETDASH_DEMO else env.str("SLACK_APP_TOKEN", "").strip()
SLACK_LISTENER = "apps.slack.socket_mode.listen"
SLACK_API_URL = env.str("SLACK_API_URL", "").strip() or "https://slack.com/api/"

EMAIL_URL = "" if FLEETDASH_DEMO else env.str("EMAIL_URL", "").strip()
globals().update(environment.mail_server(EMAIL_URL))
DEFAULT_FROM_EMAIL = env.str("EMAIL_FROM", "") or f"fleetdash@{urlsplit(FLEETDASH_URL).hostname or 'localhost'}"

TIME_ZONE = "UTC"
USE_I18N = False

LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {
        "plain": {
            "class": "apps.privacy.logs.MaskingFormatter",
            "format": "{asctime} {levelname} {name}: {message}",
            "style": "{",
        },
        "json": {"class": "apps.privacy.logs.JsonFormatter"},
    },
    "handlers": {
        "console": {
            "class": "logging.StreamHandler",
            "formatter": environment.one_of("FLEETDASH_LOG_FORMAT", "plain", "json"),
        }
    },
    "root": {"handlers": ["console"], "level": "WARNING"},
    "loggers": {
        "apps": {"level": environment.one_of("FLEETDASH_LOG_LEVEL", "warning", "info", "error").upper()},
        "django.request": {"level": "ERROR"},
        "pypdf": {"level": "ERROR"},  # it warns about every odd font on every page
        "mcp.client": {"level": "CRITICAL"},  # it quotes answers cut short, where a secret cannot be masked
    },
}
