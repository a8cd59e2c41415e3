"""The console of a running server, as a user meets it."""

import base64
import json
import os
import random
import signal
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

    start.servers = servers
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
    page.get_by_role("link", name="Previous rows").click()
    expect(page.locator(".row header strong").first).to_have_text(key)
    expect(page.get_by_role("link", name="Previous rows")).to_have_count(0)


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
    page.reload()
    expect(page.locator("#outcome")).to_contain_text("only when you press Run")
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
    with page.expect_download() as download:
        page.get_by_role("button", name="Download").click()
    assert 'customer = "int?"' in download.value.path().read_text()

    page.get_by_role("link", name="Rows").click()
    for come_back in (page.go_back, page.reload):
        come_back()
        expect(page.get_by_label("Edit the key")).to_have_value("salt(20), customer, desc(time), unique()")
        expect(edited).to_contain_text("salt(20), customer, desc(time), unique()")
    page.get_by_role("link", name="Dry run").click()
    expect(page.locator("#outcome")).to_contain_text("The console only reads")
    page.go_back()
    page.get_by_label("Edit the key").fill("quantity")
    expect(page.locator("#outcome")).to_contain_text("This key cannot be applied")
    expect(page.get_by_role("link", name="Dry run")).to_have_count(0)


def test_every_page_fits_a_phone_and_the_keyboard_keeps_its_place(page, serve, orders):
    console = serve()["console"]
    page.set_viewport_size({"width": 380, "height": 800})
    for path in ["/rows", "/query", "/design", "/cure", "/heat", "/"]:
        page.goto(f"{console}{path}?table=orders")
        assert page.locator(".brand img").evaluate("icon => icon.naturalWidth") > 0
        expect(page.locator("[aria-busy=true]")).to_have_count(0)
        assert page.evaluate("document.documentElement.scrollWidth") <= 380, path

    link = page.get_by_role("link", name="orders")
    link.focus()
    page.wait_for_function("old => !old.isConnected", arg=link.element_handle())
    expect(link).to_be_focused()


def test_single_inserts_are_no_reads_and_too_few_to_judge_and_have_latencies(page, serve, rowhouse, tmp_path):
    (tmp_path / "d.toml").write_text(READINGS.format(key="time, sensor"))
    rowhouse("apply", "d.toml")
    page.goto(serve()["console"] + "/heat?table=readings")
    for second in range(150):
        at = datetime(2024, 5, 1) + timedelta(seconds=second)
        rowhouse("query", f"INSERT INTO readings (sensor, time, celsius) VALUES (1, '{at}', 20.5)")
    expect(page.locator(".latencies td")).to_contain_text(["write", "150"])
    expect(page.locator(".figure .verdict")).to_have_text("Too few writes to judge")
    expect(page.locator("#reads")).to_contain_text("None in the last ten minutes")


def test_a_slow_rate_is_shown_as_it_is(page, serve):
    urls = serve()
    create(urls, "slow")
    page.goto(urls["console"] + "/heat?table=slow")
    start = time.monotonic()
    for step in range(1, 8):
        put(urls, "slow", [f"row{step}"])
        page.wait_for_timeout(1000 * max(0, start + 2 * step - time.monotonic()))
    writes, reads = page.locator(".figure strong").all_inner_texts()[1:3]
    assert 0.4 <= float(writes) <= 0.6 and reads == "0"


def test_rows_finds_a_record_by_its_values_and_results_link_to_it(page, serve, rowhouse, tmp_path):
    (tmp_path / "t.csv").write_text("id,note\n" + "".join(f"{n},note {n} {'x' * (n % 1000)}.\n" for n in range(12_000, 13_000)))
    rowhouse("load", "t.csv", "--key", "salt(4), id")
    console = serve()["console"]
    page.goto(console + "/rows?table=t")
    for typed, shown in [("twelve", "id cannot be twelve"), ("7", "No record has those values"), ("12345", "note 12345")]:
        page.get_by_label("id", exact=True).fill(typed)
        page.keyboard.press("Enter")
        expect(page.locator("main")).to_contain_text(shown)
    expect(page.locator("dt")).to_have_text(["d:note"])
    page.get_by_role("link", name="Show the whole row").click()
    expect(page.locator("dd")).to_have_text(f"note 12345 {'x' * 345}.")

    page.goto(console + "/query")
    run(page, f"SELECT * FROM t WHERE id IN ({', '.join(map(str, range(12_999, 25_000)))})")
    page.get_by_role("link", name="12999").click()
    expect(page.locator("dd")).to_contain_text("note 12999")


def test_a_result_is_whole_in_view_saved_and_kept_in_the_address(page, serve, orders):
    page.goto(serve()["console"] + "/query")
    groups = "SELECT time, count(*) AS n, '=1+1' AS note FROM orders GROUP BY time ORDER BY time LIMIT 1000"
    run(page, groups)
    expect(page.locator(".result tr")).to_have_count(1001)
    expect(page.locator(".result td").first).to_be_in_viewport()
    with page.expect_download() as download:
        page.get_by_role("button", name="Download CSV").click()
    lines = download.value.path().read_text("utf-8-sig").splitlines()
    assert len(lines) == 1001 and lines[0] == "time,n,note" and lines[1].endswith(",'=1+1")
    page.get_by_text("Chart", exact=True).click()
    assert len(page.locator(".chart polyline").get_attribute("points").split()) == 1000

    run(page, "SELECT 'other' AS word")
    expect(page.locator(".result td")).to_have_text(["other"])
    for come_back in (page.go_back, page.reload):
        come_back()
        expect(page.get_by_role("textbox")).to_have_value(groups)
        expect(page.locator(".result tr")).to_have_count(1001)


def test_chinese_text_stays_text(page, serve):
    urls = serve()
    create(urls, "news")
    put(urls, "news", ["北京"] * 5, "第一行\n第二行")
    page.goto(urls["console"] + "/heat?table=news")
    page.locator(".hottest").get_by_role("link", name="北京").click()
    assert page.locator("dd code").first.inner_text() == "第一行\n第二行"
    page.get_by_label("Start at the key").fill("12345")
    page.keyboard.press("Enter")
    expect(page.get_by_text("No key starts with that")).to_be_visible()


def test_a_banner_shows_on_every_page_while_the_server_is_frozen_or_gone(browser, page, serve, orders):
    console = serve()["console"]
    pages = [page, *(browser.new_page() for _ in range(4))]
    for each, path in zip(pages, ["/query", "/rows", "/design", "/heat", "/"], strict=True):
        each.goto(f"{console}{path}?table=orders")
        expect(each.locator("[aria-busy=true]")).to_have_count(0)
        each.evaluate("scrollTo(0, 9999)")
    serve.servers[0].send_signal(signal.SIGSTOP)
    try:
        for each in pages:
            expect(each.locator("#lost")).to_be_in_viewport()
    finally:
        serve.servers[0].send_signal(signal.SIGCONT)
    for each in pages:
        expect(each.locator("#lost")).to_be_hidden()
    for each in pages[1:]:
        each.close()

    serve.servers[0].terminate()
    serve.servers[0].wait()
    run(page, "SELECT 'back' AS word")
    expect(page.locator("#lost")).to_be_visible()
    serve("--console-port", console.rpartition(":")[2])
    expect(page.locator(".result td")).to_have_text("back")
    expect(page.locator("#lost")).to_be_hidden()


def test_a_hot_spot_is_cured_from_its_finding(page, serve):
    urls = serve("--console-writes")
    create(urls, "events")

    def write(first):
        for batch in range(first, first + 40):
            put(urls, "events", [f"{1_700_000_000 + 100 * batch + n}" for n in range(100)])
            time.sleep(0.02)

    write(0)
    page.goto(urls["console"] + "/design?table=events")
    page.get_by_role("button", name="Describe").click()
    expect(page.locator(".file pre")).to_contain_text("Proved")
    page.get_by_role("link", name="Heat").click()
    expect(page.locator(".figure .verdict")).to_have_text("Hot spot")
    page.get_by_role("link", name="Cure the hot spot").click()
    expect(page.locator("#outcome")).to_contain_text("It rewrites 4,000 rows")
    page.get_by_role("button", name="Start the rekey").click()
    expect(page.locator("#outcome")).to_contain_text("The rekey is done")
    write(40)
    expect(page.locator(".figure .verdict")).to_have_text("No hot spot")
    expect(page.locator("#writes rect.hot")).to_have_count(0)
    page.goto(urls["console"] + "/rows?table=events&key=1700000123")
    expect(page.locator(".row header strong").first).to_have_text("1700000123")


def test_a_running_statement_is_listed_and_can_be_cancelled(page, serve, orders, tmp_path):
    page.goto(serve()["console"])
    endless = "SELECT sum(value * quantity) FROM orders, generate_series(1, 100000000000)"
    with subprocess.Popen([os.environ["ROWHOUSE"], "--db=db", "query", endless], cwd=tmp_path, stderr=subprocess.PIPE, text=True) as query:
        try:
            page.locator(".running tr", has_text="generate_series").get_by_role("button", name="Cancel").click()
            assert "stopped" in query.communicate(timeout=20)[1]
        finally:
            query.kill()
    expect(page.locator(".running")).to_have_count(0)
