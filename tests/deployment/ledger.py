SCRIPT = """
from django.db.models import Sum
from apps.budgets.ledger import TOKENS
from apps.budgets.models import Spend, Total

totals = [Total.objects.filter(seconds=seconds) for seconds in (Total.DAY, Total.QUARTER)]
for rows in Spend.objects.annotate(tokens=TOKENS), *totals:
    print("{all_tokens:.0f} {all_cost:.9f}".format(**rows.aggregate(all_tokens=Sum("tokens"), all_cost=Sum("cost"))))
"""


def assert_totals_match_the_ledger(product):
    done = product.command("shell", "--no-imports", "--command", SCRIPT)
    assert done.returncode == 0, done.stderr
    ledger, days, quarters = done.stdout.splitlines()
    assert ledger == days == quarters != "0 0.000000000"
