from tests.support.watchlist import run_watchlist


def test_a_run_is_compared_with_its_roles_last_good_one(reader, crew, outside):
    good, _ = run_watchlist(crew, outside)
    worse, _ = run_watchlist(crew, outside, site_down=True, briefing="Written on broken input.")
    latest, writer = run_watchlist(crew, outside, site_down=True, note="\nBe brief.", briefing="Nothing.")
    url = f"/runs/{latest.id}/compare/"
    assert reader.link(url, f"scan {good.short_id}") == f"/runs/{good.id}/"
    text = reader.text(url)
    assert "+Be brief." in text
    assert "/globex HTTP 404 OK Error Fails now" in text
    assert "Fails now" not in reader.text(url, **{"with": worse.id})
    assert "-Acme **raised** its price.+Nothing." in reader.text(f"/runs/{writer.id}/compare/")


def test_figures_and_settings_show_what_changed(reader, crew, outside):
    crew.apply({"a": outside.role("a", max_turns=5)})
    crew.run("a")
    crew.apply({"a": outside.role("a", max_turns=9)})
    run = crew.run("a")
    run.change(input_tokens=150, cost=None)
    text = reader.text(f"/runs/{run.id}/compare/")
    assert "max_turns59" in text
    assert "Input tokens100150 +50%" in text
    assert "price unknown" in text


def test_without_another_run_or_with_one_from_elsewhere_it_says_so(reader, crew, fleet, outside):
    run = crew.start("a")
    crew.slug = "other"
    crew.apply({"a": outside.role("a")})
    for wanted in (crew.run("a").id, "nonsense"):
        text = reader.text(f"/runs/{run.id}/compare/", **{"with": wanted})
        assert "This fleet has no run" in text
        assert "No good run to compare with" in text
