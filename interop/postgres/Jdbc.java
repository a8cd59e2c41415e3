import static org.junit.Assert.assertArrayEquals;
import static org.junit.Assert.assertEquals;
import static org.junit.Assert.assertFalse;
import static org.junit.Assert.assertThrows;
import static org.junit.Assert.assertTrue;

import java.math.BigDecimal;
import java.sql.BatchUpdateException;
import java.sql.Connection;
import java.sql.DatabaseMetaData;
import java.sql.DriverManager;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.ResultSetMetaData;
import java.sql.SQLException;
import java.sql.Savepoint;
import java.sql.Timestamp;
import java.sql.Types;
import java.time.LocalDate;
import java.time.OffsetDateTime;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;

/** PostgreSQL's JDBC driver. The argument names a method; test_drivers.py runs each on conftest.py's orders. */
public final class Jdbc {
  private static final String INSERT = "INSERT INTO orders (id, customer, placed) VALUES (?, 'cy', '2024-04-01')";

  private Jdbc() {}

  public static void main(String[] arguments) throws Exception {
    try (Connection db = connect("")) {
      Jdbc.class.getDeclaredMethod(arguments[0], Connection.class).invoke(null, db);
    }
  }

  private static Connection connect(String options) throws SQLException {
    Object[] parts = List.of("PGHOST", "PGPORT", "PGDATABASE", "PGUSER").stream().map(System::getenv).toArray();
    return DriverManager.getConnection("jdbc:postgresql://%s:%s/%s?user=%s".formatted(parts) + options);
  }

  /** These columns of each row, as in "1 ann, 2 bob". */
  private static String text(ResultSet rows, String... columns) throws SQLException {
    List<String> lines = new ArrayList<>();
    while (rows.next()) {
      List<String> values = new ArrayList<>();
      for (String column : columns) values.add(rows.getString(column));
      lines.add(String.join(" ", values));
    }
    return String.join(", ", lines);
  }

  private static String count(Connection db) throws SQLException {
    return text(db.createStatement().executeQuery("SELECT count(*) AS n FROM orders"), "n");
  }

  static void tables(Connection db) throws SQLException {
    DatabaseMetaData about = db.getMetaData();
    assertEquals("public", db.getSchema());
    assertEquals("public", text(about.getSchemas(null, "pub%"), "TABLE_SCHEM"));
    assertTrue(text(about.getCatalogs(), "TABLE_CAT").contains("shop"));
    assertEquals("public orders", text(about.getTables(null, null, "%", new String[] {"TABLE"}), "TABLE_SCHEM", "TABLE_NAME"));
  }

  static void columns(Connection db) throws SQLException {
    DatabaseMetaData about = db.getMetaData();
    assertEquals(
        "id int8 NO, customer text NO, placed timestamptz NO, total numeric YES, paid bool YES",
        text(about.getColumns(null, "public", "orders", "%"), "COLUMN_NAME", "TYPE_NAME", "IS_NULLABLE"));
    assertEquals("4 2", text(about.getColumns(null, null, "orders", "total"), "ORDINAL_POSITION", "DECIMAL_DIGITS"));

    PreparedStatement select = db.prepareStatement("SELECT id, total AS due FROM orders WHERE placed > ?");
    assertEquals("timestamptz", select.getParameterMetaData().getParameterTypeName(1));
    ResultSetMetaData result = select.getMetaData();
    assertEquals(List.of("int8", "due"), List.of(result.getColumnTypeName(1), result.getColumnLabel(2)));
    assertEquals(List.of(Types.NUMERIC, 2), List.of(result.getColumnType(2), result.getScale(2)));
    assertFalse(result.isAutoIncrement(1));
  }

  static void keys(Connection db) throws SQLException {
    DatabaseMetaData about = db.getMetaData();
    assertEquals("id 1", text(about.getPrimaryKeys(null, "public", "orders"), "COLUMN_NAME", "KEY_SEQ"));
    assertEquals(
        "orders_pkey id A, by_customer customer A, by_customer placed D",
        text(about.getIndexInfo(null, "public", "orders", false, true), "INDEX_NAME", "COLUMN_NAME", "ASC_OR_DESC"));
    assertEquals("", text(about.getImportedKeys(null, "public", "orders"), "FK_NAME"));
  }

  /** From its fifth run on, a statement has a name on the server, and its values go in binary. */
  static void values(Connection db) throws SQLException {
    db.createStatement().execute("CREATE TABLE kinds (a integer PRIMARY KEY, b boolean, c smallint, d bigint,"
        + " e double precision, f numeric(20, 3), g text, h bytea, i date, j timestamptz, k timestamptz, l text)");
    PreparedStatement insert = db.prepareStatement("INSERT INTO kinds VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)");
    PreparedStatement select = db.prepareStatement("SELECT * FROM kinds WHERE a = ?");
    for (int n = 0; n < 8; n++) {
      Object[] sent = {n, true, (short) -2, Long.MIN_VALUE, 0.1, new BigDecimal("-12345.678"), "\u00c5se's", new byte[] {0, 92, -1},
        LocalDate.of(2024, 2, 29), OffsetDateTime.parse("2024-02-29T01:02:03.456789Z"), new Timestamp(1_709_168_523_456L), null};
      for (int i = 0; i < sent.length; i++) insert.setObject(i + 1, sent[i]);
      assertEquals(1, insert.executeUpdate());
      select.setInt(1, n);
      ResultSet row = select.executeQuery();
      assertTrue(row.next());
      Object[] got = new Object[sent.length];
      for (int i = 0; i < sent.length; i++) {
        boolean needsClass = sent[i] instanceof Short || sent[i] instanceof LocalDate || sent[i] instanceof OffsetDateTime;
        got[i] = needsClass ? row.getObject(i + 1, sent[i].getClass()) : row.getObject(i + 1);
      }
      assertArrayEquals(sent, got);
    }
  }

  private static int[] insert(Connection db, int from, int to) throws SQLException {
    PreparedStatement insert = db.prepareStatement(INSERT);
    for (int id = from; id < to; id++) {
      insert.setLong(1, id);
      insert.addBatch();
    }
    return insert.executeBatch();
  }

  static void batches(Connection db) throws SQLException {
    assertEquals(1000, Arrays.stream(insert(db, 1000, 2000)).filter(count -> count == 1).count());
    try (Connection rewriting = connect("&reWriteBatchedInserts=true")) {
      insert(rewriting, 2000, 2500);
    }
    assertEquals("1503", count(db));

    db.setAutoCommit(false);
    insert(db, 10, 20);
    Savepoint before = db.setSavepoint();
    assertEquals("23505", assertThrows(BatchUpdateException.class, () -> insert(db, 990, 1010)).getSQLState());
    db.rollback(before);
    db.commit();
    assertEquals("1513", count(db));

    PreparedStatement returning = db.prepareStatement(INSERT, new String[] {"id"});
    returning.setLong(1, 7);
    assertEquals(1, returning.executeUpdate());
    assertEquals("7", text(returning.getGeneratedKeys(), "id"));
  }

  static void portals(Connection db) throws SQLException {
    insert(db, 4, 1001);
    db.setAutoCommit(false);
    PreparedStatement select = db.prepareStatement("SELECT id FROM orders ORDER BY id");
    select.setFetchSize(64);
    ResultSet rows = select.executeQuery();
    for (int id = 1; id <= 1000; id++) {
      assertTrue(rows.next());
      assertEquals(id, rows.getInt(1));
      // An open portal does not see what its transaction writes later.
      if (id == 100) assertEquals(500, db.createStatement().executeUpdate("DELETE FROM orders WHERE id > 500"));
    }
    assertFalse(rows.next());
    db.rollback();

    // Only a server that streams can begin to answer this.
    select = db.prepareStatement("SELECT a.id + b.id + c.id + d.id FROM orders a, orders b, orders c, orders d");
    select.setFetchSize(10);
    rows = select.executeQuery();
    for (int n = 0; n < 25; n++) assertTrue(rows.next() && rows.getLong(1) >= 4);
    rows.close();
    assertEquals("1000", count(db));
  }

  /** What a pool does to a connection. */
  static void settings(Connection db) throws SQLException {
    assertTrue(db.isValid(0));
    db.setClientInfo("ApplicationName", "till");
    assertEquals("till", db.getClientInfo("ApplicationName"));
    db.setTransactionIsolation(Connection.TRANSACTION_REPEATABLE_READ);
    assertEquals(Connection.TRANSACTION_REPEATABLE_READ, db.getTransactionIsolation());
    db.setAutoCommit(false);
    db.setReadOnly(true);
    assertEquals("3", count(db));
    assertEquals("25006", assertThrows(SQLException.class, () -> insert(db, 4, 5)).getSQLState());
  }
}
