"""The console of a running server, as a user meets it."""

import base64
import json
import os
import random
import subprocess
import time
import urllib.request
from datetime import datetime, timedelta

import pytest
from playwright.sync_api import expect

expect.set_options(timeout=20_000)

READINGS = """
table = "readings"
key = "{key}"
regions = 10
fields = {{ sensor = "int", time = "datetime", celsius = "float" }}
"""


@pytest.fixture
def serve(tmp_path):
    """Starts a server on the test's folder, and returns the URL of each protocol."""
    servers = []

    def start(*flags):
        command = [os.environ["ROWHOUSE"], "serve", "--db=db", "--free-ports", "--sync=os", *flags]
        servers.append(subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE, text=True))
        lines = iter(servers[-1].stdout.readline, "ready\n")
        return {name: f"http://{address}" for name, address in map(str.split, lines)}

    yield start
    for server in servers:
        server.terminate()
        assert server.wait(timeout=20) == 0


def rest(urls, path, body):
    headers = {"Content-Type": "application/json"}
    urllib.request.urlopen(urllib.request.Request(urls["rest"] + path, json.dumps(body).encode(), headers, method="PUT"))


def create(urls, table):
    rest(urls, f"/{table}/schema", {"name": table, "ColumnSchema": [{"name": "d", "VERSIONS": "3"}]})


def put(urls, table, keys, value="v", column="d:q", **cell):
    def coded(text):
        return base64.b64encode(text.encode()).decode()

    cells = [{"column": coded(column), "$": coded(value), **cell}]
    rest(urls, f"/{table}/rows", {"Row": [{"key": coded(key), "Cell": cells} for key in keys]})


def insert_readings(rowhouse):
    """Forty minutes of 100 sensors, a minute at a time."""
    for minute in range(40):
        at = datetime(2024, 5, 1) + timedelta(minutes=minute)
        values = ", ".join(f"({sensor}, '{at}', 20.5)" for sensor in range(minute * 7, minute * 7 + 100))
        rowhouse("query", f"INSERT INTO readings (sensor, time, celsius) VALUES {values}")
        time.sleep(0.02)


@pytest.fixture
def orders(rowhouse, tmp_path):
    (tmp_path / "orders.csv").write_text(rowhouse("demo", "--data", "orders"))
    rowhouse("load", "orders.csv", "--key", "time, unique()")


def run(page, sql):
    page.get_by_role("textbox").fill(sql)
    page.keyboard.press("Control+Enter")


def test_a_time_first_key_shows_its_hot_band_and_a_bucketed_one_ends_it(page, serve, rowhouse, tmp_path):
    urls = serve()
    page.goto(urls["console"])
    expect(page.get_by_text("There are no tables yet")).to_be_visible()
    (tmp_path / "d.toml").write_text(READINGS.format(key="time, sensor"))
    rowhouse("apply", "d.toml")
    insert_readings(rowhouse)

    expect(page.locator(".tables .verdict")).to_have_text("Hot spot")
    page.get_by_role("link", name="readings").press("Enter")
    expect(page.locator(".finding", has_text="hot-spot")).to_contain_text("time in front rises with time")
    expect(page.locator(".finding", has_text="hot-spot")).to_contain_text('key = "salt(20), time, sensor"')
    expect(page.locator("#writes li.bad").last).to_contain_text("2024-05-01 00:3")
    assert page.locator("#writes rect.hot").count() >= 10
    assert page.locator("#writes li").count() > 10

    (tmp_path / "d.toml").write_text(READINGS.format(key="bucket(40, sensor, time), sensor, time"))
    rowhouse("query", "DELETE FROM readings")
    rowhouse("rekey", "d.toml")
    insert_readings(rowhouse)
    expect(page.locator(".figure .verdict")).to_have_text("No hot spot")
    expect(page.locator("#writes li").last).to_contain_text("bucket")
    expect(page.locator("#writes rect.hot, #live .finding")).to_have_count(0)


def test_a_raw_table_names_its_hottest_row(page, serve):
    urls = serve()
    create(urls, "counts")
    for _ in range(30):
        put(urls, "counts", ["total"] * 10 + [f"user{random.random()}" for _ in range(10)])
        time.sleep(0.01)
    page.goto(urls["console"] + "/heat?table=counts")

    expect(page.locator("#live .finding")).to_contain_text("the row total takes 50% of the writes")
    expect(page.locator("#writes li.bad")).to_have_text("total")
    page.locator(".hottest").get_by_role("link", name="total").click()
    expect(page.locator(".row").first).to_contain_text("total")


def test_a_row_of_markup_is_shown_as_text_with_its_versions(page, serve):
    urls = serve()
    key, value = "<img src=x onerror=alert(1)>\"'&amp;", "</dd><script>document.title='run'</script>"
    create(urls, "pages")
    put(urls, "pages", [key] * 5, "<b>old</b>", "d:<i>", timestamp=1_000)
    put(urls, "pages", [key], value, "d:<i>", timestamp=61_000)
    put(urls, "pages", [f"row{number:02}" for number in range(25)])

    page.goto(urls["console"] + "/heat?table=pages")
    page.locator(".hottest").get_by_role("link", name=key).click()
    expect(page.locator(".row header strong").first).to_have_text(key)
    expect(page.get_by_label("Start at the key")).to_have_value(key)
    expect(page.locator(".row").first.locator("dt, dd")).to_have_text(
        ["d:<i>", f"{value} 1970-01-01 00:01:01", "<b>old</b> 1970-01-01 00:00:01"]
    )
    expect(page.locator("main img, main script, main b, main i")).to_have_count(0)
    page.get_by_role("link", name="Next rows").click()
    expect(page.locator(".row header strong")).to_have_text([f"row{number}" for number in range(19, 25)])


def test_a_query_shows_its_plan_ranges_and_cost_and_writes_need_the_flag(page, serve, orders):
    page.goto(serve()["console"] + "/query")
    run(page, "SELECT item FROM orders WHERE day(time) IN ('2018-02-01', '2018-07-01') AND quantity > 1")
    expect(page.locator(".plan")).to_contain_text("Read orders: 2 ranges")
    read, returned = (int(text) for text in page.locator(".figure strong").all_inner_texts()[:2])
    assert read > returned == page.locator(".result td").count() > 0
    february, july = (float(mark.get_attribute("x")) for mark in page.locator(".range").all())
    assert 50 < february < 130 and 480 < july < 600

    run(page, "SELECT itme FROM orders")
    expect(page.get_by_role("alert").locator("mark")).to_have_text("itme")
    run(page, "DELETE FROM orders")
    expect(page.get_by_role("alert")).to_contain_text("the console only reads")


def test_with_the_flag_a_statement_changes_the_table(page, serve, orders, rowhouse):
    page.goto(serve("--console-writes")["console"] + "/query?table=orders")
    run(page, "DELETE FROM orders WHERE time >= '2018-01-01 08:01'")
    expect(page.locator("#outcome")).to_contain_text("Deleted")
    assert rowhouse("query", "--format=csv", "SELECT max(time) AS t FROM orders") == "t\n2018-01-01T08:00:00Z\n"


def test_a_heavy_query_holds_up_no_one_and_can_be_cancelled(page, serve, rowhouse, tmp_path):
    (tmp_path / "t.csv").write_text("n,s\n" + "".join(f"{n},{'a' * 100}\n" for n in range(60_000)))
    rowhouse("load", "t.csv", "--key", "n")
    page.goto(serve()["console"] + "/query")
    run(page, "SELECT count(*) FROM t WHERE " + " OR ".join(f"s LIKE '%a_a_a_a_a_a_{n}%'" for n in range(60)))

    expect(page.get_by_role("button", name="Cancel")).to_be_visible()
    assert rowhouse("query", "--format=csv", "SELECT n FROM t WHERE n = 7") == "n\n7\n"
    page.get_by_role("button", name="Cancel").click()
    expect(page.get_by_role("alert")).to_contain_text("the query was stopped")


def test_the_forecast_follows_the_key_as_it_is_edited(page, serve, orders):
    page.goto(serve()["console"] + "/design?table=orders")
    expect(page.locator(".outlook header")).to_contain_text("Hot spot")
    page.get_by_label("The queries").fill("SELECT * FROM orders WHERE customer = 1007")
    page.get_by_label("Edit the key").fill("salt(20), custmer")
    expect(page.get_by_role("alert")).to_contain_text("did you mean customer?")

    page.get_by_label("Edit the key").fill("salt(20), customer, desc(time), unique()")
    now, edited = page.locator(".outlook").nth(0), page.locator(".outlook").nth(1)
    expect(edited.locator("header")).to_contain_text("No hot spot")
    expect(edited.locator(".cost .good")).to_have_count(1)
    expect(now.locator(".cost .bad")).to_have_count(1)
    expect(page.locator("pre")).to_contain_text('customer = "int?"')


def test_every_page_fits_a_phone_and_the_keyboard_keeps_its_place(page, serve, orders):
    console = serve()["console"]
    page.set_viewport_size({"width": 380, "height": 800})
    for path in ["/rows", "/query", "/design", "/heat", "/"]:
        page.goto(f"{console}{path}?table=orders")
        assert page.locator(".brand img").evaluate("icon => icon.naturalWidth") > 0
        expect(page.locator("[aria-busy=true]")).to_have_count(0)
        assert page.evaluate("document.documentElement.scrollWidth") <= 380, path

    link = page.get_by_role("link", name="orders")
    link.focus()
    page.wait_for_function("old => !old.isConnected", arg=link.element_handle())
    expect(link).to_be_focused()
