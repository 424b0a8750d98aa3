"""The key that every form carries, and the fingerprint that tells a repeated form from a new one.

This is a built-in template library whose `{% csrf_token %}` replaces Django's, so no form can be written without a key.
"""

import hashlib
import json
import secrets

from django import template
from django.http import HttpRequest
from django.template.defaulttags import CsrfTokenNode
from django.utils.html import format_html
from django.utils.safestring import SafeString

FIELD = "form_key"

register = template.Library()


@register.simple_tag(takes_context=True)
def csrf_token(context: template.Context) -> SafeString:
    """`data-keep`, or a live region could change the key between two clicks."""
    html = '{}<input type="hidden" name="{}" value="{}" data-keep>'
    return format_html(html, CsrfTokenNode().render(context), FIELD, secrets.token_hex(16))


def fingerprint(request: HttpRequest) -> str:
    """Of the key and all that came with it: the same form with other words, or by another button, is a new request."""
    fields = [(name, values) for name, values in request.POST.lists() if name != "csrfmiddlewaretoken"]
    files = []
    for name, uploads in request.FILES.lists():
        for upload in uploads:
            content = hashlib.sha256()
            for chunk in upload.chunks():
                content.update(chunk)
            upload.seek(0)
            files.append((name, upload.name, content.hexdigest()))
    return hashlib.sha256(json.dumps([request.get_full_path(), sorted(fields), files]).encode()).hexdigest()
