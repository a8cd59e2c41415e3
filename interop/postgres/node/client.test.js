// node-postgres, which sends every parameter as text with no type. test_drivers.py runs this.
const assert = require("node:assert/strict");
const { test } = require("node:test");
const { Pool } = require("pg");
const Cursor = require("pg-cursor");

function withPool(name, body) {
  test(name, async () => {
    const pool = new Pool({ max: 4 });
    const client = await pool.connect();
    try {
      await body(client, pool);
    } finally {
      client.release();
      await pool.end();
    }
  });
}

withPool("every type comes back", async (client) => {
  await client.query(`CREATE TABLE kinds (a integer PRIMARY KEY, b boolean, c smallint, d bigint, e double precision,
    f numeric(20, 3), g text, h bytea, i date, j timestamptz)`);
  const full = [1, true, -2, "9007199254740993", 0.1, "-12.345", "Åse's 🚣", Buffer.from([0, 92, 255]),
    new Date(2024, 1, 29), new Date("2024-02-29T01:02:03.456Z")];
  const rows = [full, [2, ...Array(9).fill(null)]];
  for (const row of rows) {
    const done = await client.query("INSERT INTO kinds VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10)", row);
    assert.deepEqual([done.command, done.rowCount], ["INSERT", 1]);
  }
  assert.deepEqual((await client.query({ text: "SELECT * FROM kinds ORDER BY a", rowMode: "array" })).rows, rows);
});

withPool("a named statement serves a pool", async (_, pool) => {
  const text = "SELECT customer, total FROM orders WHERE id = $1";
  const asked = Array.from({ length: 30 }, (_, n) => pool.query({ name: "order", text, values: [1 + (n % 2)] }));
  const expected = [{ customer: "ann", total: "9.50" }, { customer: "bob", total: "20.00" }];
  (await Promise.all(asked)).forEach(({ rows }, n) => assert.deepEqual(rows, [expected[n % 2]]));
});

withPool("an error has its code, and its transaction rolls back", async (client) => {
  await client.query("BEGIN");
  await client.query("DELETE FROM orders WHERE id = $1", [3]);
  await assert.rejects(client.query("INSERT INTO orders VALUES ($1, $2, $3)", [1, "cy", new Date()]), { code: "23505" });
  await client.query("ROLLBACK");
  assert.deepEqual((await client.query("SELECT count(*) AS n FROM orders")).rows, [{ n: "3" }]);
});

withPool("a cursor reads in parts, outside a transaction", async (client) => {
  const cursor = client.query(new Cursor("SELECT id FROM orders WHERE id >= $1 ORDER BY id", [1]));
  assert.deepEqual(await cursor.read(2), [{ id: "1" }, { id: "2" }]);
  assert.deepEqual(await cursor.read(2), [{ id: "3" }]);
  assert.deepEqual(await cursor.read(2), []);
  await cursor.close();
});
