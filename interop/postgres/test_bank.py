"""Eight connections move money between accounts, while the server is killed again and again."""

import os
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass, field
from itertools import count
from random import Random
from threading import Event

import psycopg
import pytest
from servers import POSTGRES_BIN, Postgres, Rowhouse

SECONDS = float(os.environ.get("BANK_SECONDS", "15"))
TELLERS, ACCOUNTS, OPENING = 8, 40, 1000
BEGIN = "BEGIN ISOLATION LEVEL REPEATABLE READ"


@dataclass
class Books:
    """What the clients know of their transfers."""

    ids: count = field(default_factory=count)
    acknowledged: set = field(default_factory=set)
    # Their COMMIT had no answer.
    in_doubt: set = field(default_factory=set)
    conflicts: list = field(default_factory=list)
    audits: int = 0


def transfer(db, books):
    id = next(books.ids)
    rng = Random(id)
    source, target = rng.sample(range(ACCOUNTS), 2)
    entry = (id, source, target, amount := rng.randint(1, 100))
    try:
        db.execute(BEGIN)
        # In one order, or PostgreSQL would deadlock. The client does the sum, so that an update could be lost.
        for account, change in sorted([(source, -amount), (target, amount)]):
            [(balance,)] = db.execute("SELECT balance FROM accounts WHERE id = %s", [account])
            db.execute("UPDATE accounts SET balance = %s WHERE id = %s", [balance + change, account])
        db.execute("INSERT INTO transfers VALUES (%s, %s, %s, %s)", entry)
        books.in_doubt.add(entry)
        assert db.execute("COMMIT").statusmessage == "COMMIT"
        books.acknowledged.add(entry)
        books.in_doubt.discard(entry)
    except psycopg.errors.SerializationFailure:
        books.in_doubt.discard(entry)
        books.conflicts.append(id)
        db.rollback()


def audit(db, books):
    assert db.execute("SELECT sum(balance) FROM accounts").fetchall() == [(ACCOUNTS * OPENING,)]
    db.execute(BEGIN)
    balances = [db.execute("SELECT balance FROM accounts WHERE id = %s", [id]).fetchone()[0] for id in range(ACCOUNTS)]
    assert sum(balances) == ACCOUNTS * OPENING
    # Each half is cheaper to read from the index than from the table.
    middle = sorted(balances)[ACCOUNTS // 2]
    halves = (db.execute(f"SELECT id, balance FROM accounts WHERE balance {side} %s", [middle]) for side in ("<", ">="))
    assert sorted(row for half in halves for row in half) == list(enumerate(balances))
    db.execute("COMMIT")
    books.audits += 1


def repeat(work, db, books, killed):
    with closing(db):
        try:
            while True:
                work(db, books)
        except psycopg.OperationalError:
            if not (killed.is_set() and db.broken):
                raise


def work_until_killed(server, books, seconds):
    killed, acknowledged, audits = Event(), len(books.acknowledged), books.audits
    jobs = [(work, server.connect()) for work in [audit, *[transfer] * TELLERS]]
    with ThreadPoolExecutor(len(jobs)) as pool:
        running = [pool.submit(repeat, *job, books, killed) for job in jobs]
        try:
            time.sleep(seconds)
            # However slow the machine, there is something to lose.
            while (len(books.acknowledged) == acknowledged or books.audits == audits) and not any(it.done() for it in running):
                time.sleep(0.05)
        finally:
            killed.set()
            server.kill()
    for it in running:
        it.result()


def check_recovery(db, books):
    stored = set(db.execute("SELECT * FROM transfers"))
    assert books.acknowledged - stored == set(), "acknowledged, and lost"
    assert stored - books.acknowledged - books.in_doubt == set(), "never committed, and stored"
    balances = dict.fromkeys(range(ACCOUNTS), OPENING)
    for _, source, target, amount in stored:
        balances[source] -= amount
        balances[target] += amount
    assert dict(db.execute("SELECT * FROM accounts").fetchall()) == balances
    audit(db, books)
    # What one recovery has decided, the next must keep.
    books.acknowledged, books.in_doubt = stored, set()


@pytest.mark.timeout(SECONDS + 120)
def test_the_total_never_changes_and_no_transfer_is_lost(capsys):
    books, rng, kills = Books(), Random(0), 0
    with Postgres() if POSTGRES_BIN else Rowhouse() as server:
        with server.connect() as db:
            db.execute("CREATE TABLE accounts (id integer PRIMARY KEY, balance bigint NOT NULL)")
            db.execute("CREATE INDEX by_balance ON accounts (balance)")
            db.execute("CREATE TABLE transfers (id bigint PRIMARY KEY, source integer, target integer, amount integer)")
            db.cursor().executemany("INSERT INTO accounts VALUES (%s, %s)", [(id, OPENING) for id in range(ACCOUNTS)])
        end = time.monotonic() + SECONDS
        while time.monotonic() < end:
            work_until_killed(server, books, rng.uniform(0.2, 2.5))
            kills += 1
            server.start()
            with server.connect() as db:
                check_recovery(db, books)
        if not POSTGRES_BIN:
            # It fails if the index differs from the table.
            server.cli("verify", "accounts")
    with capsys.disabled():
        print(f"\n{len(books.acknowledged)} transfers, {len(books.conflicts)} conflicts, {books.audits} audits, {kills} kills")
