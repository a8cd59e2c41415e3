//! tokio-postgres, which asks for each parameter's type, insists on it, and takes all results in
//! binary. test_drivers.py runs this.

use std::env::var;
use std::time::{Duration, UNIX_EPOCH};

use tokio_postgres::error::SqlState;
use tokio_postgres::types::Type;
use tokio_postgres::{Client, NoTls, Row};

type Outcome<T = ()> = Result<T, Box<dyn std::error::Error>>;

async fn connect() -> Outcome<Client> {
    let (host, port) = (var("PGHOST")?, var("PGPORT")?);
    let (user, database) = (var("PGUSER")?, var("PGDATABASE")?);
    let address = format!("postgres://{user}@{host}:{port}/{database}");
    let (client, connection) = tokio_postgres::connect(&address, NoTls).await?;
    tokio::spawn(connection);
    Ok(client)
}

fn ids(rows: &[Row]) -> Vec<i64> {
    rows.iter().map(|row| row.get("id")).collect()
}

#[tokio::test]
async fn values_come_back_with_their_types() -> Outcome {
    let client = connect().await?;
    let columns = "a int2 PRIMARY KEY, b int4, c int8, d float8, e bool, f text, g bytea, h timestamptz, i text";
    client.batch_execute(&format!("CREATE TABLE kinds ({columns})")).await?;
    let time = UNIX_EPOCH + Duration::from_micros(1_709_168_523_456_789);
    let bytes = vec![0_u8, 92, 255];
    let insert = "INSERT INTO kinds VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9)";
    let inserted = client
        .execute(
            insert,
            &[&-1_i16, &i32::MAX, &i64::MIN, &0.1, &true, &"Åse", &bytes, &time, &None::<&str>],
        )
        .await?;
    assert_eq!(inserted, 1);

    let row =
        client.query_one("SELECT * FROM kinds WHERE a = $1 AND h <= $2", &[&-1_i16, &time]).await?;
    assert_eq!((row.get(0), row.get(1), row.get(2), row.get(3)), (-1_i16, i32::MAX, i64::MIN, 0.1));
    assert_eq!((row.get(4), row.get(5), row.get(6), row.get(7)), (true, "Åse", bytes, time));
    assert_eq!(row.get::<_, Option<&str>>(8), None);
    Ok(())
}

#[tokio::test]
async fn pipelined_queries_each_get_their_own_answer() -> Outcome {
    let client = connect().await?;
    let newest = client
        .prepare("SELECT id FROM orders WHERE customer = $1 ORDER BY placed DESC LIMIT $2")
        .await?;
    assert_eq!(newest.params(), [Type::TEXT, Type::INT8]);
    let (ann, wrong, bob) = tokio::join!(
        client.query(&newest, &[&"ann", &5_i64]),
        client.query("SELECT * FROM nowhere", &[]),
        client.query(&newest, &[&"bob", &5_i64]),
    );
    assert_eq!((ids(&ann?), ids(&bob?)), (vec![3, 1], vec![2]));
    assert_eq!(wrong.unwrap_err().code(), Some(&SqlState::UNDEFINED_TABLE));
    Ok(())
}

#[tokio::test]
async fn two_portals_are_read_by_turns() -> Outcome {
    let mut client = connect().await?;
    let transaction = client.transaction().await?;
    let up = transaction.bind("SELECT id FROM orders ORDER BY id", &[]).await?;
    let down = transaction.bind("SELECT id FROM orders ORDER BY id DESC", &[]).await?;
    for (portal, expected) in [(&up, &[1, 2][..]), (&down, &[3, 2]), (&up, &[3]), (&down, &[1])] {
        assert_eq!(ids(&transaction.query_portal(portal, 2).await?), expected);
    }
    Ok(transaction.commit().await?)
}

#[tokio::test]
async fn a_savepoint_that_is_dropped_rolls_back() -> Outcome {
    let mut client = connect().await?;
    client.batch_execute("CREATE TABLE notes (id bigint PRIMARY KEY)").await?;
    let mut transaction = client.transaction().await?;
    transaction.execute("INSERT INTO notes VALUES ($1)", &[&1_i64]).await?;
    transaction
        .savepoint("inner_one")
        .await?
        .execute("INSERT INTO notes VALUES ($1)", &[&2_i64])
        .await?;
    transaction.commit().await?;
    assert_eq!(ids(&client.query("SELECT id FROM notes", &[]).await?), [1]);
    Ok(())
}
