from django.apps import AppConfig
from django.db.models.signals import post_delete


class AccountsConfig(AppConfig):
    name = "apps.accounts"

    def ready(self) -> None:
        from apps.accounts import codes

        post_delete.connect(codes.forget_secret, sender="mfa.Authenticator")
