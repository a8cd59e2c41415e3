"""TLS, tokens, certificates and readers, with the files that docs/access.md makes."""

import re
from pathlib import Path

import psycopg
import pytest
from servers import POSTGRES_BIN, Postgres, Rowhouse, run

MANUAL = Path(__file__).parents[2] / "docs" / "access.md"
TOKEN = "a-token-of-the-writer"


def make_files(folder):
    """ann writes and bob reads, by certificate. clerk writes and monitor reads, by token."""
    run("bash", "-ec", re.search(r"```sh.*?\n(.*?)```", MANUAL.read_text(), re.S)[1], cwd=folder)
    with (folder / "users").open("a") as users:
        print("clerk write", TOKEN, file=users)
    return folder


def guarded_postgres(files):
    server = Postgres()
    server.alone("CREATE USER ann SUPERUSER")
    server.alone(f"CREATE USER clerk SUPERUSER PASSWORD '{TOKEN}'")
    server.alone("CREATE USER bob IN ROLE pg_read_all_data")
    server.alone(f"CREATE USER monitor IN ROLE pg_read_all_data PASSWORD '{(files / 'monitor.token').read_text().strip()}'")
    server.put("pg_hba.conf", "hostssl all ann,bob all cert\nhostssl all all all scram-sha-256\n")
    for name in ("server.pem", "ca.pem"):
        server.put(name, (files / name).read_text())
    server.settings += ["ssl=on", "ssl_cert_file=server.pem", "ssl_key_file=server.pem", "ssl_ca_file=ca.pem"]
    return server


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    return make_files(tmp_path_factory.mktemp("access"))


@pytest.fixture(scope="module")
def connect(files):
    flags = ["--tls-cert", files / "server.pem", "--tls-ca", files / "ca.pem", "--users", files / "users"]
    with guarded_postgres(files) if POSTGRES_BIN else Rowhouse(*flags) as server:

        def connect(user, **options):
            return server.connect(user=user, **{"sslmode": "verify-full", "sslrootcert": files / "ca.pem"} | options)

        with connect("clerk", password=TOKEN) as db:
            db.execute("CREATE TABLE notes (id integer PRIMARY KEY, note text); INSERT INTO notes VALUES (1, 'hello')")
        yield connect


def certificate(folder, user):
    return {"sslcert": folder / f"{user}.pem", "sslkey": folder / f"{user}.pem"}


def test_writers_get_in_by_scram_or_by_certificate(connect, files):
    for user, proof in (("clerk", {"password": TOKEN, "require_auth": "scram-sha-256"}), ("ann", certificate(files, "ann"))):
        with connect(user, **proof) as db, db.transaction(force_rollback=True):
            assert db.pgconn.ssl_in_use
            assert db.execute("SELECT current_user").fetchall() == [(user,)]
            assert db.execute("UPDATE notes SET note = %s RETURNING *", [user]).fetchall() == [(1, user)]


@pytest.mark.parametrize(("user", "password"), [("clerk", "not-the-token-at-all"), ("monitor", TOKEN), ("stranger", TOKEN)])
def test_a_wrong_password_and_a_wrong_name_look_the_same(connect, user, password):
    with pytest.raises(psycopg.OperationalError, match="password authentication failed"):
        connect(user, password=password)


def test_a_client_with_no_proof_or_no_tls_stays_out(connect):
    with pytest.raises(psycopg.OperationalError, match="no password supplied"):
        connect("clerk")
    with pytest.raises(psycopg.OperationalError, match="TLS|no encryption"):
        connect("clerk", password=TOKEN, sslmode="disable")


def test_a_certificate_of_another_authority_or_user_is_no_proof(connect, files, tmp_path):
    for proof in (certificate(make_files(tmp_path), "ann"), certificate(files, "bob")):
        with pytest.raises(psycopg.OperationalError):
            connect("ann", **proof)


@pytest.mark.parametrize("user", ["monitor", "bob"])
def test_a_reader_only_reads(connect, files, user):
    proof = certificate(files, user) if user == "bob" else {"password": (files / "monitor.token").read_text().strip()}
    with connect(user, **proof) as db:
        for write in [
            "INSERT INTO notes VALUES (2, 'no')",
            "UPDATE notes SET note = 'no'",
            "DELETE FROM notes RETURNING id",
            "TRUNCATE notes",
            "CREATE TABLE more (id integer)",
            "CREATE INDEX by_note ON notes (note)",
            "ALTER TABLE notes ADD COLUMN more text",
            "DROP TABLE notes",
        ]:
            with pytest.raises(psycopg.errors.InsufficientPrivilege):
                db.execute(write)
            with pytest.raises(psycopg.errors.InsufficientPrivilege), db.transaction():
                db.execute(write, prepare=True)
        with pytest.raises(psycopg.errors.InsufficientPrivilege), db.cursor().copy("COPY notes FROM STDIN") as copy:
            copy.write_row([2, "no"])
        with db.transaction():
            assert db.execute("SELECT * FROM notes").fetchall() == [(1, "hello")]
        with db.cursor().copy("COPY notes TO STDOUT") as copy:
            assert b"".join(copy) == b"1\thello\n"


@pytest.mark.rowhouse_only
def test_with_no_users_any_name_and_database_will_do(server, orders):
    with server.connect(user="anyone", dbname="anything") as db:
        assert db.execute("SELECT count(*) FROM public.orders").fetchall() == [(3,)]
