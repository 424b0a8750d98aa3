"""axe on a page, in both colour schemes."""

import json
from pathlib import Path

# The two schemes differ in their colours alone, so the second takes only the rules that look at colours.
OPTIONS_BY_SCHEME = {"dark": {"runOnly": ["color-contrast", "link-in-text-block"]}, "light": {}}
RUN = Path(__file__).with_suffix(".js").read_text()


class Inspector:
    def __init__(self):
        from axe_playwright_python.sync_playwright import Axe

        self.axe = Axe().axe_script
        self.readable = {scheme: [] for scheme in OPTIONS_BY_SCHEME}

    def serious_faults(self, page):
        if not page.evaluate("'axe' in window"):
            page.evaluate(self.axe)
        return [
            f"{scheme}: {violation['id']}: {node['html'][:200]}: {node['failureSummary']}"
            for scheme in OPTIONS_BY_SCHEME
            for violation in self._violations(page, scheme)
            if violation["impact"] in ("serious", "critical")
            for node in violation["nodes"]
        ]

    def _violations(self, page, scheme):
        page.emulate_media(color_scheme=scheme)
        asked = {"options": OPTIONS_BY_SCHEME[scheme], "readable": self.readable[scheme]}
        found = json.loads(page.evaluate(RUN, json.dumps(asked)))
        self.readable[scheme] = found["readable"]
        return found["violations"]
