"""What the model admins share. Django's own permissions and its log of changes are not used."""

from collections.abc import Callable
from typing import Any, ClassVar

from django.contrib import admin
from django.db.models import Model, QuerySet
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.template.response import TemplateResponse
from django.urls import URLPattern, path

from apps.accounts import audit
from apps.accounts.models import User
from apps.accounts.signed_in import actor_of, user_of
from apps.backoffice.editors.base import Editor
from apps.core.errors import Conflict, Invalid, NotFound
from apps.core.text import digest, storable
from apps.fleets import permissions


class ScopedAdmin(admin.ModelAdmin):
    """Shows the rows that `rows_for` gives, through the routes that it lists, and changes nothing."""

    routes: ClassVar[tuple[str, ...]] = ("changelist", "change")
    heading: ClassVar[str]
    icon: ClassVar[str]
    actions = None
    show_full_result_count = False
    show_facets = admin.ShowFacets.NEVER
    sortable_by = ()
    list_per_page = 50

    def rows_for(self, user: User) -> QuerySet[Any]:
        raise NotImplementedError

    def is_open_to(self, user: User) -> bool:
        return True

    def own_routes(self) -> list[URLPattern]:
        return []

    def route(self, pattern: str, view: Callable[..., HttpResponseBase], name: str) -> URLPattern:
        return path(pattern, self.admin_site.admin_view(view), name=self.route_name(name))

    def get_urls(self) -> list[URLPattern]:
        names = [self.route_name(route) for route in self.routes]
        return [*self.own_routes(), *(url for url in super().get_urls() if url.name in names)]

    def get_queryset(self, request: HttpRequest) -> QuerySet[Any]:
        return self.rows_for(user_of(request)).order_by(*self.ordering or ())

    def has_view_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        answers = vars(request).setdefault("open_admins", {})  # Django's menu asks each admin several times a page
        if self not in answers:
            answers[self] = self.is_open_to(user_of(request))
        return answers[self]

    def has_module_permission(self, request: HttpRequest) -> bool:
        return self.has_view_permission(request)

    def has_add_permission(self, request: HttpRequest) -> bool:
        return "add" in self.routes and self.has_view_permission(request)

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return "delete" in self.routes and self.has_view_permission(request)

    def lookup_allowed(self, lookup: str, value: str, request: HttpRequest | None = None) -> bool:
        """Django would let an address filter by any column, also one that the page does not show."""
        shown = [getattr(entry, "parameter_name", entry) for entry in self.list_filter]
        return lookup.removesuffix("__exact") in shown

    def get_changelist_instance(self, request: HttpRequest) -> Any:
        if any(value != storable(value) for _, values in request.GET.lists() for value in values):
            raise Invalid("This address holds a character that no name can have.")
        return super().get_changelist_instance(request)

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> HttpResponse:
        return super().changelist_view(request, {"title": self.heading} | (extra_context or {}))

    def page(self, request: HttpRequest, template: str, title: str, status: int = 200, **context: Any) -> HttpResponse:
        request.current_app = self.admin_site.name
        context = self.admin_site.each_context(request) | {"title": title} | context
        return TemplateResponse(request, f"backoffice/admin/{template}.html", context, status=status)

    def _get_obj_does_not_exist_redirect(self, request: HttpRequest, opts: Any, object_id: str) -> HttpResponse:
        raise NotFound("Not found.")

    def route_name(self, name: str) -> str:
        return f"{self.opts.app_label}_{self.opts.model_name}_{name}"


class DefinitionAdmin(ScopedAdmin):
    """Its change page is an Editor: the rows are only kept in step with the fleet's definition."""

    routes = ("changelist",)

    def edit(self, request: HttpRequest, pk: int) -> HttpResponse:
        raise NotImplementedError

    def own_routes(self) -> list[URLPattern]:
        return [self.route("<int:pk>/change/", self.edit, "change")]

    def editor_page(self, request: HttpRequest, template: str, title: str, editor: Editor, **more: Any) -> HttpResponse:
        status = 409 if editor.other_edit else 200
        return self.page(request, template, title, status, editor=editor, fleet=editor.fleet, **more)


class AdministratorsAdmin(ScopedAdmin):
    """Ordinary model forms, for administrators alone, with each change in the audit log."""

    routes: ClassVar[tuple[str, ...]] = ("changelist", "add", "change", "delete")
    fields: ClassVar[tuple[str, ...]]
    noun: ClassVar[str]

    def rows_for(self, user: User) -> QuerySet[Any]:
        permissions.require_administrator(user)
        return self.model.objects.all()

    def is_open_to(self, user: User) -> bool:
        return permissions.is_administrator(user)

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return self.has_view_permission(request)

    def render_change_form(self, request: HttpRequest, context: dict[str, Any], *args: Any, **kwargs: Any) -> Any:
        context["opened_with"] = request.POST.get("opened_with") or _version(context["adminform"].form)
        return super().render_change_form(request, context, *args, **kwargs)

    def save_form(self, request: HttpRequest, form: Any, change: bool) -> Any:
        """An older page would put back every field that someone has changed since."""
        if change and request.POST.get("opened_with") not in (None, _version(form)):
            raise Conflict(
                "Not saved: this was changed after you opened the page. Check it, and make your change again."
            )
        return super().save_form(request, form, change)

    def construct_change_message(self, request: HttpRequest, form: Any, formsets: Any, add: bool = False) -> Any:
        names = list(form.fields) if add else form.changed_data
        before = None if add else {name: _plain(form.initial.get(name)) for name in names}
        return {"before": before, "after": {name: _plain(form.cleaned_data[name]) for name in names}}

    def log_addition(self, request: HttpRequest, obj: Model, message: Any) -> Any:
        audit.record(actor_of(request), f"{self.noun}.create", subject=str(obj), **message)

    def log_change(self, request: HttpRequest, obj: Model, message: Any) -> Any:
        if message["after"]:
            audit.record(actor_of(request), f"{self.noun}.edit", subject=str(obj), **message)

    def log_deletions(self, request: HttpRequest, queryset: Any) -> Any:
        for row in queryset:
            before = {name: _plain(getattr(row, name)) for name in self.fields}
            audit.record(actor_of(request), f"{self.noun}.delete", subject=str(row), before=before)


def _version(form: Any) -> str:
    return digest(repr([_plain(form.initial.get(name)) for name in form.fields]))


def _plain(value: Any) -> Any:
    if hasattr(value, "all") or isinstance(value, list):
        return sorted(map(_plain, value.all() if hasattr(value, "all") else value))
    if isinstance(value, User):
        return value.email
    return value if value is None or isinstance(value, bool | int) else str(value)
