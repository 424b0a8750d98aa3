from typing import Any

from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.urls import URLPattern

from apps.accounts.models import User
from apps.accounts.signed_in import user_of
from apps.backoffice import contract_impact
from apps.backoffice.admin.base import DefinitionAdmin
from apps.backoffice.admin.filters import FleetFilter
from apps.backoffice.admin.site import site
from apps.backoffice.editors.contract import ContractEditor
from apps.backoffice.reports import report
from apps.backoffice.versions import history_page
from apps.core.text import digest
from apps.fleets import changes, permissions
from apps.fleets.models import Contract
from apps.fleets.permissions import Action


@admin.register(Contract, site=site)
class ContractAdmin(DefinitionAdmin):
    heading = "Contracts"
    icon = "document"
    list_display = ("name", "fleet", "between", "version")
    list_filter = (FleetFilter,)
    list_select_related = ("fleet", "current")
    search_fields = ("name",)
    ordering = ("fleet__slug", "name")

    def rows_for(self, user: User) -> QuerySet[Contract]:
        return Contract.objects.filter(fleet__in=permissions.managed_fleets(user), archived=False)

    def is_open_to(self, user: User) -> bool:
        return permissions.may_create_fleet(user)

    def own_routes(self) -> list[URLPattern]:
        return [
            *super().own_routes(),
            self.route("<int:pk>/history/", self.history, "history"),
            self.route("<int:pk>/restore/<int:number>/", self.edit, "restore"),
        ]

    def between(self, contract: Contract) -> str:
        spec = contract.current.spec if contract.current else None
        return f"{spec.producer} → {', '.join(spec.consumer)}" if spec else ""

    def version(self, contract: Contract) -> str:
        return f"{contract.current.number}, by {contract.current.author}" if contract.current else ""

    def edit(self, request: HttpRequest, pk: int, number: int | None = None) -> HttpResponse:
        """Takes two posts: the first says what the change would do, and the second saves just that change."""
        contract = _managed(request, pk)
        old = None if number is None else get_object_or_404(contract.versions, draft=False, number=number)
        editor = ContractEditor(contract, user_of(request))
        review: dict[str, Any] = {}
        if request.method != "POST":
            editor.open(old.definition if old else None)
            editor.note = f"Restored version {number}" if old else ""
        elif trial := editor.bind(request.POST).save(dry_run=True):
            proposed = trial.fleet.spec.handoff(contract.name)
            assert proposed is not None
            review = {
                "digest": digest(proposed.as_meant()),
                "changes": changes.between(editor.base, proposed.as_meant()),
            }
            if trial.changed and request.POST.get("reviewed") != review["digest"]:
                review["impact"] = contract_impact.of(contract, proposed)
            elif applied := editor.save():
                report(request, applied, "Saved. Payloads are held against it from now on.")
                return redirect("admin:fleets_contract_change", pk)
        return self.editor_page(request, "contract", contract.name, editor, contract=contract, review=review, old=old)

    def history(self, request: HttpRequest, pk: int) -> HttpResponse:
        contract = _managed(request, pk)
        versions = history_page(contract.versions.filter(draft=False), request.GET.get("page"))
        context: dict[str, Any] = {"subject": contract, "fleet": contract.fleet, "versions": versions}
        return self.page(request, "contract_history", contract.name, **context)


def _managed(request: HttpRequest, pk: int) -> Contract:
    contract = get_object_or_404(Contract.objects.select_related("fleet", "current"), pk=pk, archived=False)
    permissions.require(user_of(request), Action.MANAGE, contract.fleet)
    return contract
