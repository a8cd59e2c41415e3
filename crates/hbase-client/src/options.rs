use std::path::PathBuf;
use std::time::Duration;

/// How a [`Cluster`](crate::Cluster) is called.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Options {
    /// For finding a host and connecting to it, and for the cluster's first answer. By default, 4 s.
    pub connect_timeout: Duration,
    /// For one reply. By default, a minute.
    pub call_timeout: Duration,
    /// How long a call is tried again. By default 3 minutes, in which a cluster finds that a server
    /// has died and recovers its regions.
    pub patience: Duration,
    /// The folder with the cluster's `hbase-site.xml`, which says whether and how to use Kerberos. By
    /// default `HBASE_CONF_DIR`.
    pub conf_dir: Option<PathBuf>,
    /// Who the servers are told is calling, without Kerberos. By default `HADOOP_USER_NAME`, or else `USER`.
    pub user: String,
    /// Lets a `rowhouse::Database` on this connection see the tables of `rowhouse serve` as they are
    /// stored, and keep their copies in step itself. Apache HBase takes no notice.
    pub keeps_designs: bool,
    /// With this, servers are called only over TLS, and so is a ZooKeeper that speaks it.
    pub tls: Option<crate::Tls>,
}

impl Default for Options {
    fn default() -> Self {
        let named = |variable| std::env::var(variable).ok().filter(|name| !name.is_empty());
        let user = ["HADOOP_USER_NAME", "USER", "USERNAME"].into_iter().find_map(named);
        Self {
            connect_timeout: Duration::from_secs(4),
            call_timeout: Duration::from_secs(60),
            patience: Duration::from_secs(180),
            keeps_designs: false,
            tls: None,
            conf_dir: std::env::var_os("HBASE_CONF_DIR")
                .filter(|it| !it.is_empty())
                .map(PathBuf::from),
            user: user.unwrap_or_else(|| "rowhouse".to_owned()),
        }
    }
}
