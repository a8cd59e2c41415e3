import java.io.IOException;
import java.io.RandomAccessFile;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.function.IntFunction;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.hbase.HBaseConfiguration;
import org.apache.hadoop.hbase.KeyValue;
import org.apache.hadoop.hbase.TableName;
import org.apache.hadoop.hbase.client.ColumnFamilyDescriptorBuilder;
import org.apache.hadoop.hbase.client.Connection;
import org.apache.hadoop.hbase.client.ConnectionFactory;
import org.apache.hadoop.hbase.client.Get;
import org.apache.hadoop.hbase.client.Put;
import org.apache.hadoop.hbase.client.Result;
import org.apache.hadoop.hbase.client.Scan;
import org.apache.hadoop.hbase.client.TableDescriptorBuilder;
import org.apache.hadoop.hbase.io.hfile.HFileContextBuilder;
import org.apache.hadoop.hbase.regionserver.StoreFileWriter;
import org.apache.hadoop.hbase.tool.BulkLoadHFiles;

/** Bulk loads into Rowhouse. The arguments are its --import-dir, and a folder outside that. */
public final class BulkLoads {
  private static final Configuration CONF = HBaseConfiguration.create();
  private static final TableName PLAIN = TableName.valueOf("plain");
  private static final TableName PEOPLE = TableName.valueOf("people");
  private static final TableName BY_AGE = TableName.valueOf("people__by_age");
  private static final byte[] F = Steps.bytes("f");
  private static final byte[] Q = Steps.bytes("q");
  private static final int ROWS = 5000;

  private static Connection connection;

  private BulkLoads() {}

  public static void main(String[] arguments) throws Exception {
    Path inside = Path.of(arguments[0]);
    Path outside = write(Path.of(arguments[1]), n -> "1");
    CONF.setInt("hbase.client.retries.number", 3);
    connection = ConnectionFactory.createConnection(CONF);
    connection.getAdmin().createTable(TableDescriptorBuilder.newBuilder(PLAIN).setColumnFamily(ColumnFamilyDescriptorBuilder.of(F)).build());

    Path damaged = write(inside.resolve("damaged"), n -> "1");
    try (RandomAccessFile file = new RandomAccessFile(damaged.resolve("f/file").toFile(), "rw")) {
      file.seek(file.length() / 2);
      file.writeLong(-1);
    }
    Files.delete(damaged.resolve("f/.file.crc"));
    for (TableName table : new TableName[] {PLAIN, PEOPLE}) {
      Steps.refused("a damaged file", "f/file is damaged at byte", () -> load(table, damaged));
      Steps.refused("a file elsewhere", "--import-dir", () -> load(table, outside));
    }
    Steps.refused("a link to it", "--import-dir", () -> load(PLAIN, Files.createSymbolicLink(inside.resolve("link"), outside)));
    Steps.refused("a late misfit", "does not fit", () -> load(PEOPLE, write(inside.resolve("misfit"), n -> n == ROWS - 1 ? "old" : "1")));
    Steps.expect("what those left", 0, () -> count(PLAIN) + count(PEOPLE) + count(BY_AGE));

    // The client cuts the file at the border.
    connection.getAdmin().splitRegionAsync(connection.getAdmin().getRegions(PLAIN).get(0).getRegionName(), row(ROWS / 2)).get();
    for (TableName table : new TableName[] {PLAIN, PEOPLE}) {
      connection.getTable(table).put(new Put(row(7)).addColumn(F, Q, 1, Steps.bytes("99")));
      Steps.succeeds("a load", () -> load(table, write(inside.resolve(table.getNameAsString()), n -> "" + n % 90)));
      Steps.expect("its rows", ROWS, () -> count(table));
      Steps.expect("the later of two versions", "7", () -> Steps.text(connection.getTable(table).get(new Get(row(7))).value()));
    }
    Steps.expect("the copy", ROWS, () -> count(BY_AGE));
    Steps.finish();
  }

  private static byte[] row(int number) {
    return Steps.bytes(String.format("p%05d", number));
  }

  private static Path write(Path folder, IntFunction<String> value) throws IOException {
    StoreFileWriter writer = new StoreFileWriter.Builder(CONF, FileSystem.getLocal(CONF))
        .withFilePath(new org.apache.hadoop.fs.Path(folder.resolve("f/file").toUri()))
        .withFileContext(new HFileContextBuilder().withBlockSize(4096).build()).build();
    for (int n = 0; n < ROWS; n++) {
      writer.append(new KeyValue(row(n), F, Q, 1, Steps.bytes(value.apply(n))));
    }
    writer.close();
    return folder;
  }

  private static void load(TableName table, Path folder) throws IOException {
    BulkLoadHFiles.create(CONF).bulkLoad(table, new org.apache.hadoop.fs.Path(folder.toUri()));
  }

  private static int count(TableName table) throws IOException {
    int rows = 0;
    for (Result row : connection.getTable(table).getScanner(new Scan())) {
      rows += row.isEmpty() ? 0 : 1;
    }
    return rows;
  }
}
