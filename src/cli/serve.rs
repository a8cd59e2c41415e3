use std::io::Write;
use std::net::IpAddr;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use clap::{Args, ValueEnum};
use rowhouse_engine::{Engine, Options, SyncMode};
use rowhouse_model::ErrorKind;
use rowhouse_server::{Config, Front, Ports, Server, Source, Users};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use signal_hook::iterator::Signals;
use tracing_subscriber::filter::LevelFilter;

use super::failure::{Failure, Result};
use super::location::Location;
use super::terminal::tell;

const USUAL_MEMORY: u64 = 512 << 20;
/// The file descriptors that connections must leave for data files, the log and spills.
const KEPT_DESCRIPTORS: u64 = 512;

/// Serve the database to HBase's and PostgreSQL's clients, until SIGTERM or Ctrl-C
#[derive(Args)]
#[command(
    after_help = "Examples:\n  rowhouse serve\n  rowhouse serve --ephemeral --free-ports\n  rowhouse serve --db hbase://zk1:2181"
)]
pub(super) struct Serve {
    /// Where clients find the server. 0 picks a free port, and `off` turns it off
    #[arg(long, default_value = "2181", value_name = "PORT", value_parser = port)]
    #[arg(default_value_if("free_ports", "true", "0"))]
    zookeeper_port: Port,
    /// Where they call it. 0 picks a free port, and `off` turns it off
    #[arg(long, default_value = "16020", value_name = "PORT", value_parser = port)]
    #[arg(default_value_if("free_ports", "true", "0"))]
    rpc_port: Port,
    /// Where 3.x clients find it, by RPC [default: 16000, if that is free]
    #[arg(long, value_name = "PORT", value_parser = port)]
    master_port: Option<Port>,
    /// For Thrift 1, as happybase speaks it
    #[arg(long, default_value = "9090", value_name = "PORT", value_parser = port)]
    #[arg(default_value_if("free_ports", "true", "0"))]
    thrift_port: Port,
    /// For Thrift 2
    #[arg(long, default_value = "9091", value_name = "PORT", value_parser = port)]
    #[arg(default_value_if("free_ports", "true", "0"))]
    thrift2_port: Port,
    /// For HBase's REST interface
    #[arg(long, default_value = "8080", value_name = "PORT", value_parser = port)]
    #[arg(default_value_if("free_ports", "true", "0"))]
    rest_port: Port,
    /// For PostgreSQL's protocol [default: 16432, if that is free]
    #[arg(long, value_name = "PORT", value_parser = port)]
    #[arg(default_value_if("free_ports", "true", "0"))]
    pg_port: Option<Port>,
    /// For the web console, /metrics and /healthz
    #[arg(long, default_value = "16010", value_name = "PORT", value_parser = port)]
    #[arg(default_value_if("free_ports", "true", "0"))]
    console_port: Port,
    /// Pick a free port for each one that is not given
    #[arg(long)]
    free_ports: bool,
    /// The address to listen on
    #[arg(long, default_value = "127.0.0.1", value_name = "ADDRESS", value_parser = address)]
    bind: IpAddr,
    /// Let in only those whom this file lists, one a line: NAME none|read|write [TOKEN]
    #[arg(long, env = "ROWHOUSE_USERS", hide_env_values = true, value_name = "FILE")]
    users: Option<PathBuf>,
    /// Allow an address other than loopback with no authentication, so that whoever reaches it can
    /// read and change everything
    #[arg(long)]
    insecure: bool,
    /// The name that clients are told to call, if not the address listened on
    #[arg(long, value_name = "HOST[:PORT]", value_parser = host_and_port)]
    advertise: Option<(String, Option<u16>)>,
    /// One more name by which HTTP may reach the server
    #[arg(long, value_name = "NAME")]
    allow_host: Vec<String>,
    /// When a write is acknowledged [default: disk]
    #[arg(long, conflicts_with = "ephemeral")]
    sync: Option<Acknowledge>,
    /// One budget for the cache, the memtables, calls, queries and jobs [default: 512MiB, or three
    /// quarters of a container's limit if that is less]
    #[arg(long, value_name = "SIZE", value_parser = memory)]
    memory: Option<u64>,
    /// Stop a client's SQL statement after this long, such as 30s
    #[arg(long, value_name = "TIME", value_parser = time_limit)]
    statement_timeout: Option<Duration>,
    /// Start empty, and keep everything in memory only
    #[arg(long)]
    ephemeral: bool,
    /// The only folder from which a client's bulk load may read HFiles
    #[arg(long, value_name = "DIR")]
    import_dir: Option<PathBuf>,
    /// Let the console run writes, DDL and rekeys
    #[arg(long)]
    console_writes: bool,
    /// Store each table that a client creates behind a salt of N buckets, as `rekey --salt` does
    #[arg(long, value_name = "N", value_parser = 1..=i64::from(rowhouse_design::MAX_BUCKETS))]
    salt: Option<i64>,
    /// Sample no rows for the console's heat maps
    #[arg(long)]
    no_heat: bool,
    /// Log a call that takes this many milliseconds
    #[arg(long, default_value_t = 500, value_name = "N")]
    slow_ms: u64,
    /// How much to log on standard error: error, warn, info or debug
    #[arg(long, default_value = "info", value_name = "LEVEL")]
    log: LevelFilter,
}

type Parsed<T> = std::result::Result<T, &'static str>;

/// `None` is off.
#[derive(Clone, Copy)]
struct Port(Option<u16>);

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Acknowledge {
    /// Once it is on the disk, so that it survives a power cut
    Disk,
    /// Once the operating system has it, so that it survives a killed process
    Os,
}

impl Serve {
    pub(super) fn run(self, location: &Location) -> Result {
        let mut config = self.config(location)?;
        tracing_subscriber::fmt()
            .with_writer(std::io::stderr)
            .with_target(false)
            .with_max_level(self.log)
            .init();
        let failed = |error: std::io::Error| Failure::new(error.to_string());
        // Many systems start a process with room for fewer connections than the server takes.
        match rlimit::increase_nofile_limit(u64::MAX) {
            Ok(files) => {
                config.max_connections = (files - KEPT_DESCRIPTORS.min(files / 4 * 3)) as usize
            }
            Err(error) => {
                tell(format_args!("warning: cannot raise the limit on open files: {error}"))
            }
        }
        let files = Vec::from_iter(location.tls.all().chain(self.users.as_deref()));
        // With nothing to read again, it ends with its terminal as any command does.
        let reloads = (!files.is_empty()).then_some(SIGHUP);
        let mut signals =
            Signals::new([SIGTERM, SIGINT].into_iter().chain(reloads)).map_err(failed)?;

        super::frugality::watch(config.memory).map_err(failed)?;
        let ports = Ports::bind(&config).map_err(failed)?;
        let source = match location.cluster().filter(|_| !self.ephemeral) {
            Some(address) => Front::start(&location.connect(address)?)?.into(),
            None => Source::from(self.open(&config)?),
        };
        let server = Server::start_on(ports, source.clone(), &config).map_err(failed)?;
        let lines: String =
            server.addresses().map(|(name, address)| format!("{name} {address}\n")).collect();
        // A server whose output is closed still serves.
        drop(writeln!(std::io::stdout(), "{lines}ready"));

        let reload = || match self.reload(&server, &config, location) {
            Ok(()) => tracing::info!("the users and certificates have been read again"),
            Err(why) => tracing::error!(
                "the users and certificates stay as they were: {}",
                why.text().trim_end()
            ),
        };
        std::thread::scope(|scope| {
            let (ask, asked) = std::sync::mpsc::channel();
            let files = &files;
            reloads.inspect(|_| {
                drop(scope.spawn(move || super::reload::watch(files, &asked, reload)))
            });
            signals.forever().take_while(|&signal| signal == SIGHUP).for_each(|_| _ = ask.send(()));
        });
        drop(server);
        let Source::Engine(engine) = source else { return Ok(()) };
        Ok(Arc::into_inner(engine).map_or(Ok(()), Engine::close)?)
    }

    fn reload(&self, server: &Server, config: &Config, location: &Location) -> Result {
        let mut config = config.clone();
        config.tls = location.tls.for_server()?;
        config.users = self.users.as_deref().map(users).transpose()?;
        server.reload(&config).map_err(|error| Failure::new(error.to_string()))
    }

    fn open(&self, config: &Config) -> Result<Engine> {
        let skips_disk = self.ephemeral || self.sync == Some(Acknowledge::Os);
        let sync = if skips_disk { SyncMode::Os } else { SyncMode::Disk };
        let options = Options::default().with_sync(sync).with_memory(engine_memory(config.memory));
        let Some(folder) = &config.folder else { return Ok(Engine::in_memory(options)?) };
        Engine::open(folder, options).map_err(|error| match error.kind() {
            ErrorKind::Locked => Failure::from(error)
                .help("if that is a server, use it, or give this one another --db"),
            _ => error.into(),
        })
    }

    fn memory(&self) -> u64 {
        // The process may take a quarter more than its budget.
        let limit = super::container::memory_limit().unwrap_or(u64::MAX);
        if self.memory.is_some_and(|memory| memory > limit / 5 * 4) {
            tell(format_args!(
                "warning: this container may kill the server at {} MiB: give --memory at most four fifths of that",
                limit >> 20
            ));
        }
        self.memory.unwrap_or(USUAL_MEMORY.min(limit / 4 * 3))
    }

    fn config(&self, location: &Location) -> Result<Config> {
        let mut config = Config::default();
        config.tls = location.tls.for_server()?;
        config.insecure = self.insecure;
        config.users = self.users.as_deref().map(users).transpose()?;
        config.bind = self.bind;
        config.zookeeper_port = self.zookeeper_port.0;
        config.rpc_port = self.rpc_port.0;
        let usual = if self.free_ports { Some(0) } else { config.master_port };
        config.master_port = self.master_port.map_or(config.rpc_port.and(usual), |port| port.0);
        config.master_port_is_optional = self.master_port.is_none();
        config.import_dir.clone_from(&self.import_dir);
        config.memory = self.memory();
        config.statement_timeout = self.statement_timeout;
        config.thrift_port = self.thrift_port.0;
        config.thrift2_port = self.thrift2_port.0;
        config.rest_port = self.rest_port.0;
        config.pg_port = self.pg_port.map_or(config.pg_port, |port| port.0);
        config.pg_port_is_optional = self.pg_port.is_none();
        config.console_port = self.console_port.0;
        config.console_writes = self.console_writes;
        config.salt = self.salt.unwrap_or(0) as u32;
        config.samples_heat = !self.no_heat;
        config.slow_call = Duration::from_millis(self.slow_ms);
        config.work_memory = work_memory(config.memory).max(64 << 20) as usize;
        // Two such sorts at once, with what they do not count, fit in their part of that.
        config.sort_memory = (config.work_memory / 32 * 5).clamp(16 << 20, 384 << 20);
        config.on_pressure = super::frugality::note_pressure;
        config.allowed_hosts.clone_from(&self.allow_host);
        (config.advertised_host, config.advertised_port) =
            self.advertise.clone().map_or((None, None), |(host, port)| (Some(host), port));
        let is_front = location.cluster().is_some() && !self.ephemeral;
        if is_front && (self.sync.is_some() || self.import_dir.is_some()) {
            return Err(Failure::usage(
                "--sync and --import-dir are for a folder, and this is a cluster",
            )
            .help("there a table's DURABILITY decides, and bulk loads go to the cluster itself"));
        }
        config.folder =
            if self.ephemeral || is_front { None } else { Some(location.folder()?.to_owned()) };
        config.check().map_err(|error| Failure::new(error.to_string()))?;
        let tokens = config.users.as_ref().filter(|users| users.have_tokens());
        for secret in location.tls.key().into_iter().chain(tokens.and(self.users.as_deref())) {
            warn_if_open(secret, 0o004, "read by anyone: chmod o-r it");
        }
        for path in location.tls.all().chain(self.users.as_deref()).chain(config.folder.as_deref())
        {
            warn_if_open(path, 0o022, "changed by others: chmod go-w it");
        }
        Ok(config)
    }
}

fn work_memory(memory: u64) -> u64 {
    (memory / 2).min(4 << 30)
}

/// What is left beside the quarter of that which the cache never has, and what the allocator keeps for threads.
fn engine_memory(memory: u64) -> u64 {
    memory - work_memory(memory) / 4 - (memory / 8).min(32 << 20)
}

fn time_limit(text: &str) -> Parsed<Duration> {
    let ms = rowhouse_types::parse_duration(text).and_then(|ms| u64::try_from(ms).ok());
    ms.filter(|&ms| ms > 0).map(Duration::from_millis).ok_or("give a time such as 30s or 5m")
}

fn users(path: &Path) -> Result<Users> {
    super::tls::check_is_name(path)?;
    let text = std::fs::read_to_string(path).map_err(|error| error.to_string());
    text.and_then(|text| text.parse())
        .map_err(|why| Failure::new(format!("cannot use {}: {why}", path.display())))
}

fn warn_if_open(path: &Path, bits: u32, what: &str) {
    if path.metadata().is_ok_and(|own| own.permissions().mode() & bits != 0) {
        tell(format_args!("warning: {} can be {what}", path.display()));
    }
}

fn port(text: &str) -> Parsed<Port> {
    let number = (text != "off").then(|| text.parse());
    number.transpose().map(Port).map_err(|_| "give a number up to 65535, or off")
}

fn address(text: &str) -> Parsed<IpAddr> {
    if text == "localhost" { "127.0.0.1" } else { text }
        .parse()
        .map_err(|_| "give an address such as 127.0.0.1")
}

fn host_and_port(text: &str) -> Parsed<(String, Option<u16>)> {
    let (host, port) =
        text.split_once(':').map_or((text, None), |(host, port)| (host, Some(port.parse())));
    let is_name = !host.is_empty()
        && host.bytes().all(|byte| byte.is_ascii_alphanumeric() || b".-_".contains(&byte));
    match port.transpose() {
        Ok(port) if is_name && port != Some(0) => Ok((host.to_owned(), port)),
        _ => Err(
            "give a name or an IPv4 address, with or without a port, such as db1.example.com:16020",
        ),
    }
}

pub(super) fn memory(text: &str) -> Parsed<u64> {
    let bytes = super::cluster::size(text).ok().filter(|&bytes| bytes >= 4 << 20);
    bytes.ok_or("give a size of at least 4MiB, such as 256MiB or 2GiB")
}
