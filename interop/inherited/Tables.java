import java.io.PrintStream;
import java.math.BigDecimal;
import java.nio.charset.StandardCharsets;
import java.nio.file.Path;
import java.sql.DriverManager;
import java.sql.ResultSet;
import java.sql.Timestamp;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Random;
import java.util.function.IntFunction;
import org.apache.hadoop.hbase.TableName;
import org.apache.hadoop.hbase.client.*;
import org.apache.hadoop.hbase.util.Bytes;
import org.apache.hadoop.hbase.util.Order;
import org.apache.hadoop.hbase.util.OrderedBytes;
import org.apache.hadoop.hbase.util.PositionedByteRange;
import org.apache.hadoop.hbase.util.SimplePositionedMutableByteRange;

/**
 * Has Apache Phoenix and HBase's OrderedBytes write tables. The arguments are a ZooKeeper address, and a folder in which
 * each table's records are left, with tabs between the values.
 */
public final class Tables {
  private static final int ROWS = 300;
  private static final Random RANDOM = new Random(1);
  private static Path folder;

  private Tables() {}

  public static void main(String[] arguments) throws Exception {
    folder = Path.of(arguments[1]);
    try (var sql = DriverManager.getConnection("jdbc:phoenix:" + arguments[0]);
        var hbase = ConnectionFactory.createConnection()) {
      phoenix(sql, "METRICS", """
          (HOST VARCHAR NOT NULL, AT DATE NOT NULL, LOAD DOUBLE, RATIO FLOAT, B.HITS BIGINT, B.UP BOOLEAN, PRICE DECIMAL(12, 3),
          SEEN TIMESTAMP, CODE CHAR(4), RAW VARBINARY CONSTRAINT PK PRIMARY KEY (HOST, AT DESC)) SALT_BUCKETS = 5""",
          n -> row(word(), new java.sql.Date(time(n)), maybe(number()), maybe((float) number()), maybe(RANDOM.nextLong()),
              maybe(n % 2 == 0), maybe(decimal(3)), maybe(fine(n)), maybe(word()), maybe(Bytes.toBytes(word()))));
      phoenix(sql, "SHOP.GAPS", """
          (ID INTEGER NOT NULL, A VARCHAR, B DECIMAL, C VARCHAR, "note" VARCHAR
          CONSTRAINT PK PRIMARY KEY (ID, A, B, C)) COLUMN_ENCODED_BYTES = 0, SALT_BUCKETS = 3""",
          n -> row(n - 100, maybe(word()), maybe(decimal(n % 5)), maybe(word()), maybe(word())));
      phoenix(sql, "BACKWARDS", """
          (A VARCHAR, B DECIMAL(9, 2), ID SMALLINT NOT NULL, C VARCHAR, V TINYINT
          CONSTRAINT PK PRIMARY KEY (A DESC, B DESC, ID DESC, C DESC)) COLUMN_ENCODED_BYTES = 1""",
          n -> row(maybe(word()), maybe(decimal(2)), (short) (n - 50), maybe(word()), maybe((byte) n)));
      phoenix(sql, "FIXED", """
          (CODE CHAR(4) NOT NULL, X DOUBLE NOT NULL, Y FLOAT NOT NULL, T TIMESTAMP NOT NULL, U UNSIGNED_INT NOT NULL,
          F BOOLEAN NOT NULL, L UNSIGNED_LONG, D UNSIGNED_DATE, E UNSIGNED_DOUBLE, S UNSIGNED_SMALLINT, Z UNSIGNED_TIMESTAMP
          CONSTRAINT PK PRIMARY KEY (CODE DESC, X, Y DESC, T, U DESC, F)) COLUMN_ENCODED_BYTES = 4""",
          n -> row(word(), number(), (float) number(), fine(n), n, n % 3 == 0, maybe(time(n)), maybe(new java.sql.Date(time(n))),
              maybe(Math.abs(number())), maybe((short) n), maybe(fine(n))));
      sql.createStatement().execute("CREATE IMMUTABLE TABLE PACKED (ID INTEGER PRIMARY KEY, A VARCHAR) "
          + "IMMUTABLE_STORAGE_SCHEME = SINGLE_CELL_ARRAY_WITH_OFFSETS, COLUMN_ENCODED_BYTES = 2");
      for (Order order : Order.values()) ordered(hbase, "ordered_" + order.name().toLowerCase(), order);
    }
    System.exit(0);
  }

  /** The records are those that Phoenix reads back. */
  private static void phoenix(java.sql.Connection sql, String table, String columns, IntFunction<Object[]> row) throws Exception {
    sql.createStatement().execute("CREATE TABLE " + table + " " + columns);
    for (int n = 0; n < ROWS; n++) {
      Object[] values = row.apply(n);
      var upsert = sql.prepareStatement("UPSERT INTO " + table + " VALUES (" + String.join(", ", Collections.nCopies(values.length, "?")) + ")");
      for (int at = 0; at < values.length; at++) upsert.setObject(at + 1, values[at]);
      upsert.execute();
    }
    sql.commit();
    try (ResultSet found = sql.createStatement().executeQuery("SELECT * FROM " + table); var out = records(table)) {
      while (found.next()) {
        Object[] values = new Object[found.getMetaData().getColumnCount()];
        for (int at = 0; at < values.length; at++) values[at] = found.getObject(at + 1);
        out.println(line(values));
      }
    }
  }

  private static void ordered(Connection hbase, String name, Order order) throws Exception {
    var descriptor = TableDescriptorBuilder.newBuilder(TableName.valueOf(name)).setColumnFamily(ColumnFamilyDescriptorBuilder.of("d")).build();
    hbase.getAdmin().createTable(descriptor);
    try (Table table = hbase.getTable(descriptor.getTableName()); var out = records(name)) {
      for (int n = 0; n < ROWS; n++) {
        Object[] key = row(maybe(word()), maybe(decimal(n % 4)), number(), (short) n, RANDOM.nextInt(), (byte) n, (float) number());
        Object[] cells = row(RANDOM.nextLong(), maybe(word()), Bytes.toBytes(word()), new BigDecimal(RANDOM.nextLong()).movePointRight(n % 9));
        Put put = new Put(encode(order, key));
        for (int at = 0; at < cells.length; at++) put.addColumn(Bytes.toBytes("d"), Bytes.toBytes("v" + at), encode(order, cells[at]));
        table.put(put);
        out.println(line(key) + "\t" + line(cells));
      }
    }
  }

  private static byte[] encode(Order order, Object... values) {
    PositionedByteRange out = new SimplePositionedMutableByteRange(200);
    for (Object value : values) {
      if (value == null) OrderedBytes.encodeNull(out, order);
      else if (value instanceof String text) OrderedBytes.encodeString(out, text, order);
      else if (value instanceof BigDecimal number) OrderedBytes.encodeNumeric(out, number, order);
      else if (value instanceof Double number) OrderedBytes.encodeFloat64(out, number, order);
      else if (value instanceof Float number) OrderedBytes.encodeFloat32(out, number, order);
      else if (value instanceof Long number) OrderedBytes.encodeInt64(out, number, order);
      else if (value instanceof Integer number) OrderedBytes.encodeInt32(out, number, order);
      else if (value instanceof Short number) OrderedBytes.encodeInt16(out, number, order);
      else if (value instanceof Byte number) OrderedBytes.encodeInt8(out, number, order);
      else OrderedBytes.encodeBlobVar(out, (byte[]) value, order);
    }
    return Bytes.head(out.getBytes(), out.getPosition());
  }

  private static PrintStream records(String table) throws Exception {
    return new PrintStream(folder.resolve(table + ".tsv").toFile(), StandardCharsets.UTF_8);
  }

  private static String line(Object[] values) {
    List<String> texts = new ArrayList<>();
    for (Object value : values) {
      if (value instanceof Timestamp time) value = time.toInstant();
      else if (value instanceof java.util.Date time) value = java.time.Instant.ofEpochMilli(time.getTime());
      else if (value instanceof byte[] bytes) value = Bytes.toString(bytes);
      else if (value instanceof Float number) value = number.doubleValue();
      texts.add(value == null ? "" : value.toString());
    }
    return String.join("\t", texts);
  }

  private static Object[] row(Object... values) {
    return values;
  }

  private static Object maybe(Object value) {
    return RANDOM.nextInt(4) == 0 ? null : value;
  }

  private static String word() {
    return "abcdbab".substring(RANDOM.nextInt(3), 3 + RANDOM.nextInt(2));
  }

  private static double number() {
    return RANDOM.nextInt(9) == 0 ? 0 : RANDOM.nextGaussian() * 100;
  }

  private static BigDecimal decimal(int scale) {
    return BigDecimal.valueOf(RANDOM.nextInt(2001) - 1000, scale).movePointRight(RANDOM.nextInt(4)).multiply(BigDecimal.valueOf(RANDOM.nextInt(8)));
  }

  private static long time(int n) {
    return 1_700_000_000_000L + 1234567L * n;
  }

  private static Timestamp fine(int n) {
    Timestamp time = new Timestamp(time(n));
    time.setNanos(time.getNanos() + RANDOM.nextInt(1_000_000));
    return time;
  }
}
