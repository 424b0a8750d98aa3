from django.template import engines


def draw(source, request=None, **values):
    return engines["django"].from_string("{% load ui %}" + source).render(values, request)


def test_text_from_outside_stays_text_in_every_component(rf):
    html = draw(
        """{% live "a" %}{% card x hint=x %}{% table x %}{{ x }}{% endtable %}{% status "held" x %}
        {% stat x x of=x share=0.5 %}{% action "/a" x confirm=x note=x %}{% tab "/a" x %}{% payload x %}{% diff "" x %}
        {% notice %}{{ x }}{% endnotice %}{% empty x %}{{ x|markdown }}{% endempty %}{% endcard %}{% endlive %}""",
        rf.get("/"),
        x='"><b>bold</b>',
    )
    assert "<b>" not in html
    assert html.count("&lt;b&gt;bold") == 17
    assert '<table class="table">' in html
