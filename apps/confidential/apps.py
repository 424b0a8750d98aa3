from django.apps import AppConfig


class ConfidentialConfig(AppConfig):
    name = "apps.confidential"

    def ready(self) -> None:
        from apps.confidential import fields

        fields.install()
