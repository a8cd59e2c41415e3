import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;
import org.apache.hadoop.hbase.Cell;
import org.apache.hadoop.hbase.CellUtil;
import org.apache.hadoop.hbase.NamespaceDescriptor;
import org.apache.hadoop.hbase.TableName;
import org.apache.hadoop.hbase.client.Admin;
import org.apache.hadoop.hbase.client.CheckAndMutateResult;
import org.apache.hadoop.hbase.client.CompactionState;
import org.apache.hadoop.hbase.client.Connection;
import org.apache.hadoop.hbase.client.ConnectionFactory;
import org.apache.hadoop.hbase.client.RegionInfo;
import org.apache.hadoop.hbase.client.Result;
import org.apache.hadoop.hbase.client.ResultScanner;
import org.apache.hadoop.hbase.client.RetriesExhaustedWithDetailsException;
import org.apache.hadoop.hbase.client.RowMutations;
import org.apache.hadoop.hbase.client.Table;
import org.apache.hadoop.hbase.util.Bytes;

/** Runs the store scripts given as arguments through HBase's own client, and compares their output. */
public final class Scripts {
  private static final long CLOCK_TIMES = 1_000_000_000_000L;
  private static final Map<String, String> ERROR_KINDS =
      Map.ofEntries(
          Map.entry("TableNotFoundException", "TableNotFound"),
          Map.entry("TableExistsException", "TableExists"),
          Map.entry("TableNotEnabledException", "TableNotEnabled"),
          Map.entry("TableNotDisabledException", "TableNotDisabled"),
          Map.entry("NoSuchColumnFamilyException", "NoSuchFamily"),
          Map.entry("NamespaceNotFoundException", "NamespaceNotFound"),
          Map.entry("NamespaceExistException", "NamespaceExists"),
          Map.entry("ConstraintException", "Constraint"),
          Map.entry("SnapshotDoesNotExistException", "SnapshotNotFound"),
          Map.entry("SnapshotExistsException", "SnapshotExists"),
          Map.entry("DoNotRetryIOException", "Invalid"),
          Map.entry("IllegalArgumentException", "Invalid"));

  private final Connection connection;
  private final Admin admin;

  private Scripts(Connection connection) throws IOException {
    this.connection = connection;
    this.admin = connection.getAdmin();
  }

  public static void main(String[] paths) throws Exception {
    int passed = 0;
    int failed = 0;
    try (Connection connection = ConnectionFactory.createConnection()) {
      Scripts scripts = new Scripts(connection);
      for (String path : paths) {
        List<String> lines = Files.readAllLines(Path.of(path));
        for (int at = 0; at < lines.size(); at++) {
          if (!lines.get(at).startsWith("> ")) {
            continue;
          }
          List<String> expected = lines.stream().skip(at + 1L).takeWhile(line -> line.matches("[^#>].*")).toList();
          List<String> actual = scripts.runOrName(lines.get(at).substring(2));
          if (actual.equals(expected)) {
            passed++;
          } else {
            failed++;
            System.out.printf("%s:%d: %s%n  expected %s%n  got      %s%n", path, at + 1, lines.get(at), expected, actual);
          }
        }
      }
    }
    System.out.printf("%d passed, %d failed%n", passed, failed);
    System.exit(failed == 0 && passed > 0 ? 0 : 1);
  }

  private List<String> runOrName(String line) throws InterruptedException {
    // A marker hides puts of its own millisecond, so each command gets another.
    Thread.sleep(2);
    try {
      return run(line);
    } catch (Exception thrown) {
      Throwable first = thrown instanceof RetriesExhaustedWithDetailsException batch ? batch.getCause(0) : thrown;
      for (Throwable cause = first; cause != null; cause = cause.getCause()) {
        String kind = ERROR_KINDS.get(cause.getClass().getSimpleName());
        if (kind != null) {
          return List.of("error: " + kind);
        }
      }
      return List.of("error: " + thrown.toString().lines().findFirst().orElse(""));
    }
  }

  private List<String> run(String line) throws Exception {
    Command command = new Command(line.split(" ; ")[0]);
    if (command.verb().matches("namespace|snapshot|clone|restore|drop-snapshot")) {
      administerByName(command);
      return List.of();
    }
    try (Table table = connection.getTable(TableName.valueOf(command.word(1)))) {
      return switch (command.verb()) {
        case "if", "put", "increment", "append", "delete", "delete-version" -> write(table, line);
        case "get" -> print(table.get(command.get()));
        case "exists" -> List.of(String.valueOf(table.exists(command.get())));
        case "scan" -> scan(table, command);
        case "regions" -> oneLine(regions(table.getName()).stream().map(RegionInfo::getStartKey).toList());
        case "families" -> oneLine(List.copyOf(table.getDescriptor().getColumnFamilyNames()));
        case "attribute" -> oneLine(List.of(table.getDescriptor().getColumnFamily(command.bytes(2)).getValue(command.bytes(3))));
        default -> administer(table.getName(), command);
      };
    }
  }

  private List<String> administer(TableName table, Command command) throws Exception {
    switch (command.verb()) {
      case "create" -> admin.createTableAsync(command.descriptor(), command.splits()).get();
      case "alter" -> admin.modifyTable(command.descriptor());
      case "disable" -> admin.disableTable(table);
      case "enable" -> admin.enableTable(table);
      case "drop" -> admin.deleteTable(table);
      case "truncate" -> admin.truncateTable(table, command.size() > 2);
      case "flush" -> admin.flush(table);
      case "major" -> compact(table);
      case "split" -> {
        admin.splitRegionAsync(regionOf(table, command.bytes(2)), command.bytes(2)).get();
        // HBase merges no region that still refers to its parent's files.
        compact(table);
      }
      case "merge" -> admin.mergeRegionsAsync(new byte[][] {regionOf(table, command.bytes(2)), regionOf(table, command.bytes(3))}, false).get();
      default -> throw new AssertionError(command.verb() + " is not a command");
    }
    return List.of();
  }

  private void administerByName(Command command) throws IOException {
    switch (command.verb().equals("namespace") ? command.word(1) : command.verb()) {
      case "create" -> admin.createNamespace(NamespaceDescriptor.create(command.word(2)).build());
      case "drop" -> admin.deleteNamespace(command.word(2));
      case "snapshot" -> admin.snapshot(command.word(1), TableName.valueOf(command.word(2)));
      case "clone" -> admin.cloneSnapshot(command.word(1), TableName.valueOf(command.word(2)));
      case "restore" -> admin.restoreSnapshot(command.word(1), false);
      default -> admin.deleteSnapshot(command.word(1));
    }
  }

  private void compact(TableName table) throws Exception {
    admin.majorCompact(table);
    do {
      Thread.sleep(500);
    } while (admin.getCompactionState(table) != CompactionState.NONE);
  }

  private List<RegionInfo> regions(TableName table) throws IOException {
    return admin.getRegions(table).stream().sorted().toList();
  }

  private byte[] regionOf(TableName table, byte[] row) throws IOException {
    return regions(table).stream().filter(region -> region.containsRow(row)).findFirst().orElseThrow().getRegionName();
  }

  private static List<String> write(Table table, String line) throws IOException {
    List<Command> steps = Arrays.stream(line.split(" ; ")).map(Command::new).collect(Collectors.toList());
    Command condition = steps.get(0).verb().equals("if") ? steps.remove(0) : null;
    if (condition == null && steps.size() == 1) {
      return print(steps.get(0).send(table));
    }
    RowMutations mutations = RowMutations.of(steps.stream().map(Command::mutation).toList());
    if (condition == null) {
      return print(table.mutateRow(mutations));
    }
    CheckAndMutateResult outcome = table.checkAndMutate(condition.condition().build(mutations));
    List<String> lines = new ArrayList<>(List.of(outcome.isSuccess() ? "applied" : "not applied"));
    lines.addAll(print(outcome.getResult()));
    return lines;
  }

  private static List<String> scan(Table table, Command command) throws IOException {
    List<String> lines = new ArrayList<>();
    try (ResultScanner scanner = table.getScanner(command.scan(2))) {
      for (Result row = scanner.next(); row != null; row = scanner.next()) {
        lines.addAll(print(row));
      }
    }
    return lines;
  }

  private static List<String> oneLine(List<byte[]> words) {
    return List.of(words.stream().map(word -> word.length == 0 ? "-" : Bytes.toStringBinary(word)).collect(Collectors.joining(" ")));
  }

  private static List<String> print(Result row) {
    if (row == null || row.isEmpty()) {
      return List.of();
    }
    StringBuilder line = new StringBuilder(Bytes.toStringBinary(row.getRow()));
    for (Cell cell : row.rawCells()) {
      line.append(' ').append(Bytes.toStringBinary(CellUtil.cloneFamily(cell)));
      line.append(':').append(Bytes.toStringBinary(CellUtil.cloneQualifier(cell)));
      line.append(
          switch (cell.getType()) {
            case Put -> "=" + Bytes.toStringBinary(CellUtil.cloneValue(cell));
            case Delete -> "!DeleteVersion";
            default -> "!" + cell.getType();
          });
      line.append('@').append(cell.getTimestamp() < CLOCK_TIMES ? String.valueOf(cell.getTimestamp()) : "now");
    }
    return List.of(line.toString());
  }
}
