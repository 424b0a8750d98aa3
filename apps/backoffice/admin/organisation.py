"""Users, teams and the budgets that span fleets."""

from typing import Any

from django import forms
from django.contrib import admin, messages
from django.db.models import Count, QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.urls import URLPattern, reverse
from django.utils.html import format_html
from django.views.decorators.http import require_POST

from apps.accounts import codes, rules, users
from apps.accounts.models import Team, User
from apps.accounts.signed_in import actor_of, user_of
from apps.backoffice import invitations, members
from apps.backoffice.admin.base import AdministratorsAdmin
from apps.backoffice.admin.site import site
from apps.budgets.models import SharedBudget
from apps.fleets import tokens
from apps.fleets.models import ApiToken


class UserForm(forms.ModelForm):
    class Meta:
        labels = {"is_superuser": "Administrator", "is_active": "May sign in"}
        help_texts = {"is_superuser": "Sees and changes every fleet, and manages users, teams and shared budgets."}
        widgets = {"away_until": forms.DateInput({"type": "date"}, format="%Y-%m-%d")}

    def clean_email(self) -> str:
        email: str = self.cleaned_data["email"].lower()
        if existing := User.objects.filter(email__iexact=email).first():
            address = reverse("admin:accounts_user_change", args=[existing.pk])
            raise forms.ValidationError(format_html('<a href="{}">{}</a> has an account already.', address, email))
        return email


@admin.register(User, site=site)
class UserAdmin(AdministratorsAdmin):
    heading, icon, noun = "Users", "person", "user"
    routes = ("changelist", "add", "change")  # fleets and the audit log name people: switch one off instead
    form = UserForm
    fields = ("email", "name", "away_until", "is_superuser", "is_active")
    change_form_template = "backoffice/admin/user.html"
    list_display = ("email", "name", "state", "last_login")
    search_fields = ("email", "name")
    ordering = ("email",)

    def own_routes(self) -> list[URLPattern]:
        return [
            self.route("<int:pk>/link/", require_POST(self.link), "link"),
            self.route("<int:pk>/reset-codes/", require_POST(self.reset_codes), "reset_codes"),
        ]

    def get_readonly_fields(self, request: HttpRequest, obj: User | None = None) -> tuple[str, ...]:
        """Definitions name people by their address. Nobody demotes themselves, so one administrator always remains."""
        if obj is None:
            return ()
        return ("email", "is_superuser", "is_active") if obj == request.user else ("email",)

    def state(self, user: User) -> str:
        facts = {
            "administrator": user.is_superuser,
            "invited": user.is_invited,
            "address not confirmed": user.vouched_for_by,
            "away": user.is_away,
            "switched off": not user.is_active,
        }
        return ", ".join(fact for fact, holds in facts.items() if holds)

    def save_model(self, request: HttpRequest, obj: User, form: Any, change: bool) -> None:
        if change:
            obj.save(update_fields=form.changed_data)
            if not obj.is_active:  # or they would work again when the account is switched back on
                obj.links.all().delete()
        else:
            obj.set_unusable_password()
            obj.save()

    def response_add(self, request: HttpRequest, obj: User, post_url_continue: str | None = None) -> HttpResponse:
        next_step = "Invite them with a link, below." if rules.passwords_work() else "They can use single sign-on now."
        messages.success(request, f"Added {obj}. {next_step}")
        return redirect("admin:accounts_user_change", obj.pk)

    def render_change_form(self, request: HttpRequest, context: dict[str, Any], *args: Any, **kwargs: Any) -> Any:
        context["passwords_work"] = rules.passwords_work()
        context["can_mail"] = invitations.can_mail()
        if person := context["original"]:
            context["has_codes"] = codes.app_of(person) is not None
            context["undelivered"] = invitations.undelivered([person]).get(person.email)
            context["tokens"] = tokens.perhaps_held_by(person, ApiToken.objects.select_related("fleet"))
        return super().render_change_form(request, context, *args, **kwargs)

    def link(self, request: HttpRequest, pk: int) -> HttpResponse:
        person = get_object_or_404(self.get_queryset(request), pk=pk)
        if "confirm_address" in request.POST:
            users.confirm_address(person, actor=actor_of(request))
            members.complete_successions(person)
            messages.success(request, f"{person} now has access wherever they are named.")
        elif "mail" in request.POST:
            invitations.mail(person, by=user_of(request))
            messages.success(request, f"A link is on its way to {person.email}.")
        else:
            link = invitations.link_to_pass_on(person, by=user_of(request))
            return self.page(request, "user_link", f"A link for {person}", person=person, link=link)
        return redirect("admin:accounts_user_change", pk)

    def reset_codes(self, request: HttpRequest, pk: int) -> HttpResponse:
        person = get_object_or_404(self.get_queryset(request), pk=pk)
        if person == request.user:  # the profile asks for a code first, which an unattended browser cannot give
            return redirect("mfa_deactivate_totp")
        codes.reset(person, actor=actor_of(request))
        messages.success(request, f"The codes of {person} are reset, and the browsers that gave one are signed out.")
        return redirect("admin:accounts_user_change", pk)


class People(forms.ModelMultipleChoiceField):
    widget = forms.CheckboxSelectMultiple

    def label_from_instance(self, obj: User) -> str:
        return f"{obj.name} ({obj.email})" if obj.name else obj.email


class TeamForm(forms.ModelForm):
    members = People(User.objects.order_by("email"), required=False, help_text="Members can see the team's fleets.")


class BudgetForm(forms.ModelForm):
    team = forms.ModelChoiceField(
        Team.objects.order_by("name"), label="For", required=False, empty_label="The whole organisation"
    )

    class Meta:
        help_texts = {
            "usd": "Give dollars or tokens. 0 stops all spending.",
            "per": "Days, weeks and months begin at midnight UTC.",
        }

    def clean(self) -> None:
        super().clean()
        if self.errors:
            return
        given = [name for name in ("usd", "tokens") if self.cleaned_data[name] is not None]
        if not given:
            self.add_error("usd", "Give an amount, in dollars or in tokens. For no limit, delete the budget.")
        elif len(given) > 1:
            self.add_error("tokens", "Give the budget in dollars or in tokens, not both.")
        elif self.cleaned_data[given[0]] < 0:
            self.add_error(given[0], "A budget cannot be below 0.")


@admin.register(Team, site=site)
class TeamAdmin(AdministratorsAdmin):
    heading, icon, noun = "Teams", "people", "team"
    form = TeamForm
    fields = ("name", "members")
    list_display = ("name", "people", "sees")
    ordering = ("name",)

    def rows_for(self, user: User) -> QuerySet[Team]:
        return super().rows_for(user).annotate(size=Count("members")).prefetch_related("fleets")

    def get_readonly_fields(self, request: HttpRequest, obj: Team | None = None) -> tuple[str, ...]:
        return ("name",) if obj and obj.fleets.exists() else ()  # their definitions name it

    def people(self, team: Any) -> int:
        return int(team.size)

    def sees(self, team: Team) -> str:
        return ", ".join(sorted(map(str, team.fleets.all())))


@admin.register(SharedBudget, site=site)
class SharedBudgetAdmin(AdministratorsAdmin):
    heading, icon, noun = "Shared budgets", "spend", "budget"
    form = BudgetForm
    fields = ("team", "usd", "tokens", "per")
    list_display = ("holder", "usd", "tokens", "per")
    list_select_related = ("team",)
    ordering = ("team__name", "per")

    def save_model(self, request: HttpRequest, obj: SharedBudget, form: Any, change: bool) -> None:
        obj.save()
        if not (obj.usd or obj.tokens):
            messages.warning(request, "This budget is 0, so no run that it covers can call a model.")

    @admin.display(description="For")
    def holder(self, budget: SharedBudget) -> str:
        return str(budget.team or "The whole organisation")
