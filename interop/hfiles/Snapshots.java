import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.Random;
import java.util.concurrent.Callable;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.hbase.Cell;
import org.apache.hadoop.hbase.CellUtil;
import org.apache.hadoop.hbase.HBaseConfiguration;
import org.apache.hadoop.hbase.KeepDeletedCells;
import org.apache.hadoop.hbase.NamespaceDescriptor;
import org.apache.hadoop.hbase.PrivateCellUtil;
import org.apache.hadoop.hbase.TableName;
import org.apache.hadoop.hbase.Tag;
import org.apache.hadoop.hbase.TagType;
import org.apache.hadoop.hbase.client.Admin;
import org.apache.hadoop.hbase.client.ColumnFamilyDescriptor;
import org.apache.hadoop.hbase.client.ColumnFamilyDescriptorBuilder;
import org.apache.hadoop.hbase.client.Connection;
import org.apache.hadoop.hbase.client.ConnectionFactory;
import org.apache.hadoop.hbase.client.Delete;
import org.apache.hadoop.hbase.client.Mutation;
import org.apache.hadoop.hbase.client.Put;
import org.apache.hadoop.hbase.client.RegionInfo;
import org.apache.hadoop.hbase.client.Result;
import org.apache.hadoop.hbase.client.ResultScanner;
import org.apache.hadoop.hbase.client.Scan;
import org.apache.hadoop.hbase.client.TableDescriptorBuilder;
import org.apache.hadoop.hbase.io.compress.Compression.Algorithm;
import org.apache.hadoop.hbase.io.encoding.DataBlockEncoding;
import org.apache.hadoop.hbase.snapshot.ExportSnapshot;
import org.apache.hadoop.hbase.util.Bytes;
import org.apache.hadoop.util.ToolRunner;

/** `export` and `example` write tables on Apache HBase, and export them with a list of their cells. `compare` reads those tables from any server. */
public final class Snapshots {
  private static final TableName EVERY = TableName.valueOf("every");
  private static final TableName CLONE = TableName.valueOf("space:a.clone-1");
  private static final TableName MOB = TableName.valueOf("mob");
  private static final List<Algorithm> CODECS = List.of(Algorithm.NONE, Algorithm.GZ, Algorithm.SNAPPY, Algorithm.LZ4, Algorithm.ZSTD);
  private static final long CENTURY_MS = 100 * 365 * 86_400_000L;
  private static final long START_MS = 1_700_000_000_000L;

  private final Configuration conf = HBaseConfiguration.create();
  private final Random random = new Random(1);
  private final Connection connection;
  private final Admin admin;
  private final Path folder;

  private Snapshots(String folder) throws IOException {
    conf.set("hbase.client.rpc.codec", "org.apache.hadoop.hbase.codec.KeyValueCodecWithTags");
    connection = ConnectionFactory.createConnection(conf);
    admin = connection.getAdmin();
    this.folder = Path.of(folder).toAbsolutePath();
  }

  public static void main(String[] arguments) throws Exception {
    Snapshots snapshots = new Snapshots(arguments[1]);
    switch (arguments[0]) {
      case "export" -> snapshots.exportAll();
      case "example" -> snapshots.example();
      default -> List.of(EVERY, CLONE, MOB).forEach(snapshots::compare);
    }
    Steps.finish();
  }

  private static ColumnFamilyDescriptorBuilder family(DataBlockEncoding encoding, Algorithm codec) {
    return ColumnFamilyDescriptorBuilder.newBuilder(Steps.bytes(encoding + "-" + codec)).setDataBlockEncoding(encoding)
        .setCompressionType(codec).setMaxVersions(3).setBlocksize(codec == Algorithm.GZ ? 65536 : 1024)
        .setCompressTags(codec != Algorithm.NONE).setKeepDeletedCells(codec == Algorithm.LZ4 ? KeepDeletedCells.TRUE : KeepDeletedCells.FALSE);
  }

  private void create(TableName name, List<ColumnFamilyDescriptor> families) throws IOException {
    admin.createTable(TableDescriptorBuilder.newBuilder(name).setColumnFamilies(families).setCompactionEnabled(false).build());
  }

  private void exportAll() throws Exception {
    List<ColumnFamilyDescriptor> families = new ArrayList<>();
    for (DataBlockEncoding encoding : DataBlockEncoding.values()) {
      CODECS.forEach(codec -> families.add(family(encoding, codec).build()));
    }
    create(EVERY, families);
    write(EVERY, 3, 1500);
    // The clone has links, and once it is split, references to links.
    admin.snapshot("origin", EVERY);
    admin.createNamespace(NamespaceDescriptor.create("space").build());
    admin.cloneSnapshot("origin", CLONE);
    write(CLONE, 1, 300);
    split(CLONE);
    export(CLONE);
    split(EVERY);
    write(EVERY, 1, 300);
    export(EVERY);

    create(MOB, List.of(family(DataBlockEncoding.NONE, Algorithm.GZ).setMobEnabled(true).setMobThreshold(10).build()));
    write(MOB, 3, 1000);
    split(MOB);
    export(MOB);
  }

  private void example() throws Exception {
    TableName name = TableName.valueOf("sample");
    create(name, Arrays.stream(DataBlockEncoding.values()).map(it -> family(it, CODECS.get(it.ordinal())).build()).toList());
    write(name, 2, 25);
    split(name);
    export(name);
  }

  /** Compactions are off, so the daughters keep their references. */
  private void split(TableName name) throws Exception {
    RegionInfo parent = admin.getRegions(name).get(0);
    admin.splitRegionAsync(parent.getRegionName(), Steps.bytes("r2")).get();
    await(() -> admin.getRegions(name).size() == 2);
  }

  private static void await(Callable<Boolean> condition) throws Exception {
    for (int tries = 0; tries < 600 && !condition.call(); tries++) {
      Thread.sleep(100);
    }
    Steps.expect("what was awaited", true, condition::call);
  }

  /** Few rows, columns and timestamps, so that writes meet within a file and across files. */
  private void write(TableName name, int files, int mutations) throws Exception {
    for (int file = 0; file < files; file++) {
      for (byte[] family : admin.getDescriptor(name).getColumnFamilyNames()) {
        List<Mutation> batch = new ArrayList<>();
        for (int n = 0; n < mutations; n++) {
          batch.add(mutation(family, mutations / 5));
        }
        connection.getTable(name).batch(batch, new Object[mutations]);
      }
      admin.flush(name);
    }
  }

  private Mutation mutation(byte[] family, int rows) {
    int number = random.nextInt(rows);
    byte[] row = Steps.bytes("r" + number + (number % 50 == 7 ? "\u00ff".repeat(300) : ""));
    byte[] qualifier = Steps.bytes(List.of("", "a", "ab", "long-name").get(random.nextInt(4)));
    long time = random.nextInt(8) == 0 ? 1 + random.nextInt(3) : START_MS + 1000L * random.nextInt(5);
    Delete delete = new Delete(row);
    switch (random.nextInt(24)) {
      case 0: return delete.addColumn(family, qualifier, time);
      case 1: return delete.addColumns(family, qualifier, time);
      case 2: return delete.addFamily(family, time);
      case 3: return delete.addFamilyVersion(family, time);
      default:
        Put put = new Put(row).addColumn(family, qualifier, time, Steps.bytes(("v" + random.nextInt(3)).repeat(random.nextInt(3) * 4)));
        // More TTLs than a block's dictionary of tags has room for.
        return random.nextInt(3) > 0 ? put.setTTL(CENTURY_MS + random.nextInt(200)) : put;
    }
  }

  private void export(TableName name) throws Exception {
    String snapshot = name.getQualifierAsString();
    admin.snapshot(snapshot, name);
    String[] arguments = {"--snapshot", snapshot, "--copy-to", "file://" + folder, "--mappers", "1", "--no-checksum-verify"};
    Steps.expect("export", 0, () -> ToolRunner.run(new Configuration(conf), new ExportSnapshot(), arguments));
    Files.write(folder.resolve(snapshot + ".cells"), cells(name, true));
    if (admin.tableExists(EVERY)) {
      Files.write(folder.resolve(snapshot + ".visible"), cells(name, false));
    }
  }

  private void compare(TableName name) {
    for (boolean isRaw : new boolean[] {true, false}) {
      // A raw scan of HBase gives a MOB's reference, and not its value.
      if (isRaw && name.equals(MOB)) {
        continue;
      }
      Steps.expect(name + (isRaw ? ", raw" : ""), "the same", () -> {
        List<String> expected = Files.readAllLines(folder.resolve(name.getQualifierAsString() + (isRaw ? ".cells" : ".visible")));
        List<String> got = cells(name, isRaw);
        int at = Arrays.mismatch(expected.toArray(), got.toArray());
        System.out.printf("%s has %d cells%s%n", name, got.size(), isRaw ? " and tombstones" : "");
        return at < 0 && !got.isEmpty() ? "the same" : got.get(at) + " in the place of " + expected.get(at);
      });
    }
    Steps.expect("regions", 2, () -> admin.getRegions(name).size());
  }

  /** Sorted as text, since a family's tombstones have another place in Rowhouse. */
  private List<String> cells(TableName name, boolean isRaw) throws IOException {
    List<String> lines = new ArrayList<>();
    try (ResultScanner scanner = connection.getTable(name).getScanner(new Scan().setRaw(isRaw).readAllVersions())) {
      for (Result row : scanner) {
        for (Cell cell : row.rawCells()) {
          lines.add(String.join(" ", Bytes.toStringBinary(row.getRow()), Steps.text(CellUtil.cloneFamily(cell)) + ":" + Steps.text(CellUtil.cloneQualifier(cell)),
              "" + cell.getTimestamp(), "" + cell.getType().getCode(), "=" + Bytes.toStringBinary(CellUtil.cloneValue(cell)),
              PrivateCellUtil.getTag(cell, TagType.TTL_TAG_TYPE).map(Tag::getValueAsLong).map(Object::toString).orElse("-")));
        }
      }
    }
    Collections.sort(lines);
    return lines;
  }
}
