"""Fills in a page's form and sends it as a browser would."""

from selectolax.lexbor import LexborHTMLParser


class Form:
    def __init__(self, client, url, selector="main form[method=post]", response=None):
        self.client, self.url, self.selector = client, url, selector
        self.response = response or client.get(url)
        self.page = LexborHTMLParser(self.response.text)
        assert self.page.css_first(selector), f"{url} answered {self.response.status_code} without a form"
        self.values = {}
        for control in self.page.css(f"{selector} [name], [form][name]"):
            attributes = control.attributes
            if control.tag == "select":
                value = (control.css_first("[selected]") or control.css_first("option")).attributes["value"]
            elif control.tag == "textarea":
                value = control.text().replace("\n", "\r\n")
            elif control.tag == "input" and (
                attributes.get("type") not in ("checkbox", "radio") or "checked" in attributes
            ):
                value = attributes.get("value", "on" if "checked" in attributes else "")
            else:
                continue
            self.values.setdefault(attributes["name"], []).append(value or "")

    def __getitem__(self, name):
        return self.values[name][0]

    @property
    def text(self):
        return " ".join(self.page.css_first("main").text(separator=" ").split())

    @property
    def errors(self):
        """By field name."""
        lists = self.page.css(".errorlist[id]")
        return {errors.id.removeprefix("id_").removesuffix("_error"): errors.text() for errors in lists}

    def add_row(self, prefix, **fields):
        index = int(self[f"{prefix}-TOTAL_FORMS"])
        self.values |= {f"{prefix}-TOTAL_FORMS": [index + 1]} | {
            f"{prefix}-{index}-{k}": [v] for k, v in fields.items()
        }
        return self

    def send(self, values=None, **more):
        """The page that the browser is on afterwards."""
        response = self.client.post(self.url, self.values | (values or {}) | more, follow=True)
        url = response.redirect_chain[-1][0] if response.redirect_chain else self.url
        return Form(self.client, url, self.selector, response)
