import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.ThreadLocalRandom;
import java.util.concurrent.atomic.AtomicLong;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.hbase.HBaseConfiguration;
import org.apache.hadoop.hbase.TableName;
import org.apache.hadoop.hbase.client.*;
import org.apache.hadoop.hbase.util.Bytes;

/**
 * Puts and gets the same records in any table, on request. A line of input is {@code create TABLE}, {@code flush}, or
 * {@code WORK TABLE OPERATIONS BATCH [THREADS]}, which is answered with its seconds. A record is an owner and ten fields.
 */
public final class Records {
  private static final byte[] FAMILY = Bytes.toBytes("d");
  private static final byte[] OWNER = Bytes.toBytes("owner");
  private static final int FIELDS = 10;

  private final ExecutorService pool = Executors.newCachedThreadPool();
  private final List<Connection> connections = new ArrayList<>();
  private final long rows;
  private final int threads;
  /** Is a part of each owner, so that every turn changes them all. */
  private int turn;

  private Records(String[] zookeepers, long rows, int threads) throws IOException {
    for (String zookeeper : zookeepers) {
      Configuration settings = HBaseConfiguration.create();
      settings.set("hbase.zookeeper.quorum", zookeeper);
      connections.add(ConnectionFactory.createConnection(settings));
    }
    this.rows = rows;
    this.threads = threads;
  }

  /** The arguments are ZooKeeper addresses between plus signs, and the numbers of rows and of threads. */
  public static void main(String[] arguments) {
    try (BufferedReader input = new BufferedReader(new InputStreamReader(System.in))) {
      var records = new Records(arguments[0].split("\\+"), Long.parseLong(arguments[1]), Integer.parseInt(arguments[2]));
      for (String line; (line = input.readLine()) != null; ) {
        System.out.println(records.answer(line.split(" ")));
      }
    } catch (Exception failure) {
      failure.printStackTrace();
      System.exit(1);
    }
    System.exit(0);
  }

  private String answer(String[] words) throws Exception {
    try (Admin admin = connections.get(0).getAdmin()) {
      switch (words[0]) {
        case "create" -> admin.createTable(TableDescriptorBuilder.newBuilder(TableName.valueOf(words[1]))
            .setColumnFamily(ColumnFamilyDescriptorBuilder.of(FAMILY)).build());
        case "flush" -> {
          for (TableName table : admin.listTableNames()) admin.flush(table);
        }
        default -> {
          return run(words[0], TableName.valueOf(words[1]), Long.parseLong(words[2]), Integer.parseInt(words[3]),
              words.length > 4 ? Integer.parseInt(words[4]) : threads);
        }
      }
    }
    return "";
  }

  /** The work is {@code get}, {@code put} for whole records, or {@code own} for their owners alone. */
  private String run(String work, TableName name, long operations, int batch, int threads) throws Exception {
    turn++;
    connections.forEach(Connection::clearRegionLocationCache);
    AtomicLong next = new AtomicLong();
    AtomicLong started = new AtomicLong();
    Callable<Void> client = () -> {
      Connection connection = connections.get((int) started.getAndIncrement() % connections.size());
      try (Table table = connection.getTable(name)) {
        for (long first; (first = next.getAndAdd(batch)) < operations; ) {
          List<byte[]> keys = new ArrayList<>();
          for (long number = first; number < Math.min(first + batch, operations); number++) keys.add(key(number));
          if (work.equals("get")) {
            get(table, keys.stream().map(Get::new).toList());
          } else if (batch == 1) {
            table.put(put(keys.get(0), work.equals("put")));
          } else {
            table.put(keys.stream().map(key -> put(key, work.equals("put"))).toList());
          }
        }
      }
      return null;
    };
    long start = System.nanoTime();
    for (Future<Void> done : pool.invokeAll(Collections.nCopies(threads, client))) done.get();
    return Double.toString((System.nanoTime() - start) / 1e9);
  }

  /** An odd factor scatters the rows, and gives no two the same key. */
  private byte[] key(long number) {
    return Bytes.toBytes("user" + Long.toUnsignedString(number % rows * 0x9E3779B97F4A7C15L));
  }

  private Put put(byte[] key, boolean isWhole) {
    ThreadLocalRandom random = ThreadLocalRandom.current();
    Put put = new Put(key).addColumn(FAMILY, OWNER, Bytes.toBytes(random.nextInt(100_000) + "t" + turn));
    for (int field = 0; isWhole && field < FIELDS; field++) {
      byte[] letters = new byte[100];
      random.nextBytes(letters);
      for (int at = 0; at < letters.length; at++) letters[at] = (byte) ('0' + (letters[at] & 63));
      put.addColumn(FAMILY, Bytes.toBytes("field" + field), letters);
    }
    return put;
  }

  private static void get(Table table, List<Get> gets) throws IOException {
    Result[] found = gets.size() == 1 ? new Result[] {table.get(gets.get(0))} : table.get(gets);
    for (int at = 0; at < found.length; at++) {
      if (found[at].size() != FIELDS + 1 || !Arrays.equals(found[at].getRow(), gets.get(at).getRow())) {
        throw new IllegalStateException("the server answered " + gets.get(at) + " with " + found[at]);
      }
    }
  }
}
