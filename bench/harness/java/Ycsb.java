import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Properties;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.atomic.AtomicLong;
import org.HdrHistogram.Histogram;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.hbase.HBaseConfiguration;
import org.apache.hadoop.hbase.client.Connection;
import org.apache.hadoop.hbase.client.ConnectionFactory;
import site.ycsb.Utils;
import site.ycsb.measurements.Measurements;
import site.ycsb.workloads.CoreWorkload;

/**
 * Runs YCSB's core workloads on request, so that one warm JVM is the client of every server. A line of input is a
 * ZooKeeper address and then {@code create}, {@code verify}, or a workload and its seconds. A line of output answers it.
 * {@code begin} runs a workload in the background until {@code end}, which returns its timeline. {@code tick} tells its
 * time, and {@code writes} what each region server has taken.
 */
public final class Ycsb {
  private static final Map<String, Map<String, Double>> MIXES = Map.of(
      "Load", Map.of("insert", 1.0),
      "Ordered", Map.of("insert", 1.0),
      "A", Map.of("read", 0.5, "update", 0.5),
      "B", Map.of("read", 0.95, "update", 0.05),
      "C", Map.of("read", 1.0),
      "D", Map.of("read", 0.95, "insert", 0.05),
      "E", Map.of("scan", 0.95, "insert", 0.05),
      "F", Map.of("read", 0.5, "readmodifywrite", 0.5));

  private static final int UPDATED_ROWS = 100;

  /** A server, with the rows in its table and the sum of the checksums of the cells that were loaded. */
  private record Target(Connection connection, AtomicLong rows, AtomicLong loaded) {}

  private final Map<String, Target> targets = new HashMap<>();
  private final ExecutorService pool = Executors.newCachedThreadPool();
  private final long rows;
  private final int threads;
  private final List<Future<?>> background = new ArrayList<>();
  private Timeline timeline;

  private Ycsb(long rows, int threads) {
    this.rows = rows;
    this.threads = threads;
  }

  /** The arguments are the numbers of rows and of threads. */
  public static void main(String[] arguments) {
    Ycsb ycsb = new Ycsb(Long.parseLong(arguments[0]), Integer.parseInt(arguments[1]));
    Measurements.setProperties(new Properties());
    try (BufferedReader input = new BufferedReader(new InputStreamReader(System.in))) {
      for (String line; (line = input.readLine()) != null; ) {
        System.out.println(ycsb.answer(line.split(" ")));
      }
    } catch (Exception failure) {
      failure.printStackTrace();
      System.exit(1);
    }
    System.exit(0);
  }

  private String answer(String[] words) throws Exception {
    Target target = target(words[0]);
    switch (words[1]) {
      case "create" -> {
        Binding.createTable(target.connection);
        target.rows.set(0);
        target.loaded.set(0);
      }
      case "verify" -> verify(target);
      case "begin" -> begin(target, words[2]);
      case "writes" -> {
        return Binding.writesByServer(target.connection);
      }
      case "tick" -> {
        return Integer.toString(timeline.tick());
      }
      case "end" -> {
        timeline.hasEnded = true;
        for (Future<?> done : background) done.get();
        return timeline.toString();
      }
      default -> {
        return run(target, words[1], Double.parseDouble(words[2]));
      }
    }
    return "";
  }

  /** A call that fails is counted, and its thread goes on. */
  private void begin(Target target, String name) throws Exception {
    CoreWorkload workload = new CoreWorkload();
    workload.init(properties(name, target.rows.get()));
    timeline = new Timeline();
    for (int thread = 0; thread < threads; thread++) {
      Binding binding = new Binding(target.connection, false);
      background.add(pool.submit(() -> {
        while (!timeline.hasEnded) {
          timeline.time(() -> Binding.require(workload.doTransaction(binding, null), "a failure"));
        }
      }));
    }
  }

  /** Right after a load, a scan must find its cells, and a sample of rows must take two updates of a field. */
  private void verify(Target target) throws IOException {
    Binding.require(Binding.checksum(target.connection) == target.loaded.get(), "other cells than were loaded");
    Binding binding = new Binding(target.connection, false);
    for (int update = 0; update < 2 * UPDATED_ROWS; update++) {
      long row = update / 2 * rows / UPDATED_ROWS;
      binding.checkUpdate("user" + Utils.hash(row), "field" + update / 2 % 10);
    }
    binding.finish();
  }

  private Target target(String zookeeper) throws IOException {
    if (!targets.containsKey(zookeeper)) {
      Configuration settings = HBaseConfiguration.create();
      settings.set("hbase.zookeeper.quorum", zookeeper);
      Connection connection = ConnectionFactory.createConnection(settings);
      targets.put(zookeeper, new Target(connection, new AtomicLong(), new AtomicLong()));
    }
    return targets.get(zookeeper);
  }

  private Properties properties(String name, long present) {
    Properties properties = new Properties();
    for (String kind : List.of("read", "update", "insert", "scan", "readmodifywrite")) {
      properties.put(kind + "proportion", MIXES.get(name).getOrDefault(kind, 0.0).toString());
    }
    properties.put("requestdistribution", name.equals("D") ? "latest" : "zipfian");
    properties.put("maxscanlength", "100");
    if (name.equals("Ordered")) properties.putAll(Map.of("insertorder", "ordered", "zeropadding", "12"));
    // Inserts go on from the first number. Zipf's law draws among the second, so the hot rows stay the same.
    properties.put("recordcount", Long.toString(Math.max(rows, present)));
    properties.put("insertcount", Long.toString(rows));
    // By this YCSB guesses how many rows it will insert, and spreads its reads over them too.
    properties.put("operationcount", Long.toString(rows));
    return properties;
  }

  /** Returns the operations, the seconds and the 99th percentile in microseconds. */
  private String run(Target target, String name, double seconds) throws Exception {
    CoreWorkload workload = new CoreWorkload();
    workload.init(properties(name, target.rows.get()));
    boolean loads = name.equals("Load");
    AtomicLong left = new AtomicLong(rows);
    long start = System.nanoTime();
    long end = start + (long) (seconds * 1e9);
    Callable<Histogram> client = () -> {
      Histogram nanos = new Histogram(2);
      Binding binding = new Binding(target.connection, loads);
      for (long now = System.nanoTime(); loads ? left.getAndDecrement() > 0 : now < end; ) {
        Binding.require(loads ? workload.doInsert(binding, null) : workload.doTransaction(binding, null), "a failure");
        long before = now;
        now = System.nanoTime();
        nanos.recordValue(now - before);
      }
      binding.finish();
      target.rows.addAndGet(binding.inserts);
      target.loaded.addAndGet(binding.bufferedChecksum);
      return nanos;
    };
    Histogram all = new Histogram(2);
    for (Future<Histogram> done : pool.invokeAll(Collections.nCopies(threads, client))) {
      all.add(done.get());
    }
    return all.getTotalCount() + " " + (System.nanoTime() - start) / 1e9 + " " + all.getValueAtPercentile(99) / 1e3;
  }
}
