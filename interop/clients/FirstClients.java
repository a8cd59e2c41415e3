import java.util.List;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.hbase.ClusterStatus;
import org.apache.hadoop.hbase.HBaseConfiguration;
import org.apache.hadoop.hbase.HColumnDescriptor;
import org.apache.hadoop.hbase.HRegionInfo;
import org.apache.hadoop.hbase.HTableDescriptor;
import org.apache.hadoop.hbase.KeyValue;
import org.apache.hadoop.hbase.client.Append;
import org.apache.hadoop.hbase.client.ConnectionFactory;
import org.apache.hadoop.hbase.client.HTable;
import org.apache.hadoop.hbase.client.RowMutations;
import org.apache.hadoop.hbase.client.Scan;
import org.apache.hadoop.hbase.filter.CompareFilter.CompareOp;
import org.apache.hadoop.hbase.io.compress.Compression;
import org.apache.hadoop.hbase.io.encoding.DataBlockEncoding;
import org.apache.hadoop.hbase.io.hfile.CacheConfig;
import org.apache.hadoop.hbase.io.hfile.HFile;
import org.apache.hadoop.hbase.io.hfile.HFileContextBuilder;
import org.apache.hadoop.hbase.mapreduce.LoadIncrementalHFiles;

/** hbase-client 1.x. The argument is a folder under the server's --import-dir. */
@SuppressWarnings("deprecation")
public final class FirstClients {
  private static final byte[] F = Everyday.F;
  private static final byte[] Q = Everyday.Q;

  private FirstClients() {}

  public static void main(String[] arguments) throws Exception {
    Configuration conf = HBaseConfiguration.create();
    conf.setInt("hbase.client.retries.number", 3);
    Everyday it = new Everyday(ConnectionFactory.createConnection(conf));
    it.admin.createTable(new HTableDescriptor(Everyday.NAME).addFamily(new HColumnDescriptor(F)), Everyday.SPLITS);
    it.reads();
    Steps.expect("small scan", "[a2y, b1x]", () -> it.rows(new Scan(Steps.bytes("a2"), Steps.bytes("b2")).setSmall(true).setCaching(1)));
    Steps.expect("getRowOrBefore", "b1x", () -> Steps.text(((HTable) it.table).getRowOrBefore(Steps.bytes("b2"), F).getRow()));
    it.writes();
    byte[] row = Steps.bytes("k");
    Steps.expect("checkAndPut", true, () -> it.table.checkAndPut(row, F, Q, null, Everyday.put("k")));
    Steps.expect("append", "kq", () -> Steps.text(it.table.append(new Append(row).add(F, Q, Q)).value()));
    RowMutations mutations = new RowMutations(row);
    mutations.add(Everyday.put("k"));
    for (boolean expected : List.of(true, false)) {
      Steps.expect("checkAndMutate", expected, () -> it.table.checkAndMutate(row, F, Q, CompareOp.EQUAL, Steps.bytes("kq"), mutations));
    }
    Steps.expect("addColumn", 2, () -> {
      it.admin.addColumn(Everyday.NAME, new HColumnDescriptor("g"));
      return it.admin.getTableDescriptor(Everyday.NAME).getFamilies().size();
    });
    Steps.expect("heap", 512, () -> {
      ClusterStatus status = it.admin.getClusterStatus();
      return status.getLoad(status.getServers().iterator().next()).getMaxHeapMB();
    });
    bulkLoad(it, new Configuration(conf), new Path("file:" + arguments[0]));
    Steps.expect("merge", 1, () -> {
      List<HRegionInfo> regions = it.admin.getTableRegions(Everyday.NAME);
      it.admin.mergeRegions(regions.get(0).getEncodedNameAsBytes(), regions.get(1).getEncodedNameAsBytes(), false);
      return it.regions();
    });
    it.admin.split(Everyday.NAME, Everyday.SPLITS[0]);
    it.administration();
    Steps.finish();
  }

  /** A file of version 2 under each encoding. */
  private static void bulkLoad(Everyday it, Configuration conf, Path folder) throws Exception {
    conf.setInt(HFile.FORMAT_VERSION_KEY, 2);
    conf.setFloat("hfile.block.cache.size", 0);
    for (String encoding : List.of("NONE", "PREFIX", "DIFF", "FAST_DIFF")) {
      HFileContextBuilder context = new HFileContextBuilder().withBlockSize(1024).withCompression(Compression.Algorithm.GZ)
          .withDataBlockEncoding(DataBlockEncoding.valueOf(encoding));
      HFile.Writer writer = HFile.getWriterFactory(conf, new CacheConfig(conf)).withFileContext(context.build())
          .withPath(FileSystem.getLocal(conf), new Path(folder, "f/" + encoding)).create();
      for (int n = 1000; n < 1500; n++) {
        writer.append(new KeyValue(Steps.bytes("z" + encoding + n), F, Q, n, Steps.bytes("v" + n)));
      }
      writer.close();
    }
    Steps.expect("bulk load", "2000 v1499", () -> {
      new LoadIncrementalHFiles(conf).doBulkLoad(folder, (HTable) it.table);
      return it.rows(new Scan(Steps.bytes("z"))).size() + " " + it.get("zFAST_DIFF1499");
    });
  }
}
