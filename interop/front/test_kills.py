"""Seeded writers on two fronts, while those and a region server are killed. No answer may be wrong."""

import os
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from itertools import count
from random import Random
from threading import Event

import psycopg
from thriftpy2.thrift import TException

SECONDS = float(os.environ.get("FRONT_SECONDS", "25"))
ACCOUNTS, OPENING, CITIES = 12, 1000, ["Bern", "Lima", "Oslo"]
PEOPLE = """
table = "people"
key = "salt(4), id"
client_key = "id"
fields = { id = "text", city = "text", turn = "text" }
copies.by_city = "city"
"""


def insist(fronts, rng, connect, work):
    """Does work that may be done twice, on any front, until one answers."""
    while True:
        try:
            with closing(connect(rng.choice(fronts))) as connection:
                return work(connection)
        except (psycopg.OperationalError, psycopg.errors.StatementCompletionUnknown, TException, OSError):
            time.sleep(0.05)


def ask(fronts, rng, sql, *values):
    return insist(fronts, rng, lambda front: front.sql(), lambda db: db.execute(sql, values).fetchall())


def move_people(fronts, seed, ended):
    """It alone writes its rows, so each acknowledged write must show, in the table and in the copy."""
    rng, expected = Random(seed), {}
    for turn in count():
        if ended.is_set():
            return turn
        id, city = f"{seed}-{rng.randrange(5)}", rng.choice(CITIES)
        expected[id] = (id, city, str(turn))
        match rng.randrange(3):
            case 0:
                cells = {b"d:city": city.encode(), b"d:turn": str(turn).encode()}
                insist(fronts, rng, lambda front: front.thrift(), lambda it: it.table("people").put(id.encode(), cells))  # noqa: B023
            case 1:
                ask(fronts, rng, "UPSERT INTO people VALUES (%s, %s, %s) RETURNING id", *expected[id])
            case _:
                insist(fronts, rng, lambda front: front.thrift(), lambda it: it.table("people").delete(id.encode()))  # noqa: B023
                del expected[id]
        asked = rng.choice(CITIES)
        found = ask(fronts, rng, "SELECT * FROM people WHERE city = %s AND id LIKE %s ORDER BY id", asked, f"{seed}-%")
        assert found == sorted(person for person in expected.values() if person[1] == asked)
        assert ask(fronts, rng, "SELECT * FROM people WHERE id = %s", id) == [it for it in [expected.get(id)] if it]


def move_money(fronts, seed, ended):
    rng = Random(seed)

    def transfer(db):
        with db.transaction():
            for account, change in zip(rng.sample(range(ACCOUNTS), 2), (-7, 7), strict=True):
                [(balance,)] = db.execute("SELECT balance FROM accounts WHERE id = %s FOR UPDATE", [account])
                db.execute("UPDATE accounts SET balance = %s WHERE id = %s", [balance + change, account])

    for turn in count():
        if ended.is_set():
            return turn
        insist(fronts, rng, lambda front: front.sql(), transfer)


def test_no_answer_is_wrong_and_the_total_stays(fronts, tmp_path, capsys):
    (tmp_path / "people.toml").write_text(PEOPLE)
    fronts[0].command("apply", str(tmp_path / "people.toml"))
    with fronts[0].sql() as db:
        db.execute("CREATE TABLE accounts (id integer PRIMARY KEY, balance bigint) WITH (key = 'salt(4), id')")
        db.execute("CREATE INDEX by_balance ON accounts (balance)")
        db.cursor().executemany("INSERT INTO accounts VALUES (%s, %s)", [(id, OPENING) for id in range(ACCOUNTS)])
    rng, ended, kills = Random(0), Event(), 0

    def kill_fronts_for(seconds):
        nonlocal kills
        end = time.monotonic() + seconds
        while time.monotonic() < end:
            time.sleep(rng.uniform(0.3, 3))
            front = rng.choice(fronts)
            front.kill()
            front.start()
            kills += 1

    with ThreadPoolExecutor(8) as pool:
        running = [pool.submit(work, fronts, seed, ended) for seed, work in enumerate([move_people] * 5 + [move_money] * 3)]
        try:
            kill_fronts_for(SECONDS / 3)
            os.kill(int(os.environ["ROWHOUSE_SECOND_PID"]), signal.SIGKILL)
            kill_fronts_for(SECONDS * 2 / 3)
        finally:
            ended.set()
    turns = [it.result() for it in running]
    assert min(turns) > 0
    assert ask(fronts, rng, "SELECT sum(balance), count(*) FROM accounts") == [(ACCOUNTS * OPENING, ACCOUNTS)]
    for table in ("people", "accounts"):
        fronts[0].command("verify", table)
    with capsys.disabled():
        print(f"\n{sum(turns[:5])} checked writes, {sum(turns[5:])} transfers, {kills} fronts killed")
