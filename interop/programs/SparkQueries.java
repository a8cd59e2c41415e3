import java.util.List;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.apache.hadoop.hbase.HBaseConfiguration;
import org.apache.hadoop.hbase.spark.HBaseContext;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;

/** With the connector's defaults, a condition on a table gives the rows that Spark finds in the data that it wrote. */
public final class SparkQueries {
  private static final String FORMAT = "org.apache.hadoop.hbase.spark";
  private static final String COLUMNS = "k STRING :key, s SHORT f:s, i INT f:i, l LONG g:l, f FLOAT f:f, d DOUBLE g:d, t STRING f:t, b BOOLEAN f:b";

  private SparkQueries() {}

  public static void main(String[] arguments) {
    SparkSession spark = SparkSession.builder().master("local[2]").config("spark.ui.enabled", false).config("spark.log.level", "ERROR")
        .config("spark.driver.bindAddress", "127.0.0.1").config("spark.driver.host", "127.0.0.1")
        .config("spark.hadoopRDD.ignoreEmptySplits", false).getOrCreate();
    new HBaseContext(spark.sparkContext(), HBaseConfiguration.create(), null);
    Dataset<Row> data = spark.range(200).selectExpr("format_string('r%03d', id) k", "smallint(id - 100) s",
        "if(id % 7 = 0, null, int(id * 3 - 300)) i", "(id - 100) * 10000000000 l", "float((id - 100) / 4) f",
        "case id when 3 then double('NaN') when 100 then -double(0) else double((100 - id) / 8) end d",
        "if(id % 5 = 0, null, concat('city', id % 4)) t", "id % 2 = 0 b").cache();
    data.write().format(FORMAT).option("hbase.table", "spark").option("hbase.columns.mapping", COLUMNS).option("newtable", "5").save();
    Dataset<Row> table = spark.read().format(FORMAT).option("hbase.table", "spark").option("hbase.columns.mapping", COLUMNS).load();
    String many = IntStream.range(0, 300).mapToObj(n -> "" + n * 2).collect(Collectors.joining(", "));
    for (String condition : List.of("true", "k = 'r007'", "k >= 'r010' and k < 'r020'", "k like 'r1%'", "k in ('r001', 'r150')",
        "s < -5", "s >= 5", "i > -10", "i <= -10", "i = 3", "i <> 3", "l < 0", "l > -20000000000", "f > float(-1.5)", "f <= float(2)",
        "d >= 0D", "d < -1D", "d > 12D", "t = 'city1'", "t > 'city1'", "t like 'city2%'", "t is null", "i is not null", "b",
        "t is null or i is null", "(t = 'city1' and i > 0) or (k < 'r005' and s < 0) or l > 900000000000",
        "k < 'r002' or i > 290", "not (i > 0)", "i in (" + many + ")")) {
      Steps.expect(condition, keys(data, condition), () -> keys(table, condition));
    }
    Steps.finish();
  }

  /** The connector gives only rows that have one of the columns that are asked for, so all are. */
  private static List<String> keys(Dataset<Row> rows, String condition) {
    return rows.where(condition).collectAsList().stream().map(row -> row.<String>getAs("k")).sorted().toList();
  }
}
