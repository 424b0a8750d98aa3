from decimal import Decimal

from django.utils.translation import gettext as _


def money(dollars: float | Decimal | None) -> str:
    """None is a price that is not known, which is not the same as free."""
    if not isinstance(dollars, int | float | Decimal):
        return _("price unknown")
    if 0 < dollars < 0.0001:
        return "<$0.0001"
    return f"${dollars:.4f}" if 0 < dollars < 0.01 else f"${dollars:,.2f}"
