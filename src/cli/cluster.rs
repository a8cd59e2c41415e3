//! The flags with which `check` and `advise` describe a cluster.

use clap::Args;
use rowhouse_advisor::Cluster;

#[derive(Args)]
#[command(next_help_heading = "The simulated cluster")]
pub(super) struct ClusterArgs {
    /// How many servers it has
    #[arg(long, value_name = "N", default_value_t = 10, value_parser = clap::value_parser!(u16).range(1..=1000))]
    servers: u16,
    /// How many records are written in a day [default: as in the sample]
    #[arg(long, value_name = "N", value_parser = rate)]
    rows_per_day: Option<f64>,
    /// The field in whose order records are written [default: a guess]
    #[arg(long, value_name = "FIELD")]
    pub time_field: Option<String>,
    /// Each server's memory for writes
    #[arg(long, value_name = "SIZE", default_value = "4GiB", value_parser = size)]
    write_memory: u64,
    /// The size at which a region's writes are flushed
    #[arg(long, value_name = "SIZE", default_value = "128MiB", value_parser = size)]
    flush_size: u64,
    /// The size at which a region splits
    #[arg(long, value_name = "SIZE", default_value = "10GiB", value_parser = size)]
    region_size: u64,
}

impl ClusterArgs {
    pub(super) fn cluster(&self) -> Cluster {
        let mut cluster = Cluster::default();
        cluster.servers = self.servers.into();
        cluster.rows_per_day = self.rows_per_day;
        cluster.write_memory = self.write_memory;
        cluster.flush_bytes = self.flush_size;
        cluster.region_bytes = self.region_size;
        cluster
    }
}

fn rate(text: &str) -> Result<f64, &'static str> {
    let rows = text.replace(['_', ','], "").parse::<f64>().ok();
    rows.filter(|rows| rows.is_finite() && *rows > 0.0)
        .ok_or("expected a number above 0, such as 5000000 or 5e6")
}

/// Reads `512M`, `512MB` or `512MiB`, all in powers of 1,024 as HBase counts them.
pub(super) fn size(text: &str) -> Result<u64, &'static str> {
    let bytes = parse_size::Config::new().with_binary().parse_size(text.trim());
    bytes.ok().filter(|bytes| *bytes > 0).ok_or("expected a size such as 128MiB or 4GiB")
}
