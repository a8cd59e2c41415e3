"""The advisor's report, as a browser lays it out."""

from playwright.sync_api import expect

NEWEST = "SELECT * FROM orders WHERE customer = 1007 ORDER BY time DESC LIMIT 10"


def test_the_hot_spot_and_its_cure_show_at_any_width_in_both_schemes(page, rowhouse, tmp_path):
    orders = rowhouse("demo", "--data", "orders").splitlines(keepends=True)
    (tmp_path / "orders.csv").write_text("".join(orders[:6000]))
    rowhouse("advise", "orders.csv", "--query", NEWEST, "--servers", "4", "--report", "r.html")
    page.goto((tmp_path / "r.html").as_uri())

    naive, advised, salted = (page.locator(".outlook").nth(place) for place in range(3))
    expect(naive).to_contain_text("Hot spot")
    expect(naive.locator(".heat li").first).to_contain_text("2018-01-01")
    expect(advised).to_contain_text("No hot spot")
    expect(advised.locator(".heat .hot")).to_have_count(0)
    expect(advised.locator(".cost .good")).to_have_count(1)
    expect(salted.locator(".cost .bad")).to_have_count(1)

    hot, fills = naive.locator(".heat .hot").first, set()
    for width, scheme in [(1360, "light"), (380, "dark")]:
        page.set_viewport_size({"width": width, "height": 900})
        page.emulate_media(color_scheme=scheme)
        assert hot.bounding_box()["height"] > 10
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        fills.add(hot.evaluate("cell => getComputedStyle(cell).fill"))
    assert len(fills) == 2


def test_markup_in_the_sample_stays_text(page, rowhouse, tmp_path):
    lines = [f"<img src=x onerror=alert({n % 50})>,{n}\n" for n in range(400)]
    (tmp_path / "t.csv").write_text("<b>name,n\n" + "".join(lines))
    rowhouse("advise", "t.csv", "--query", "SELECT * FROM t WHERE \"<b>name\" = '</code><i>'", "--report", "r.html")
    page.goto((tmp_path / "r.html").as_uri())

    expect(page.locator("body")).to_contain_text("<img src=x onerror=alert(")
    expect(page.locator("img, b, script")).to_have_count(0)
