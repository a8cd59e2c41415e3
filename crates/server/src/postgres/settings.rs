//! What `SET` changes and `SHOW` shows. A value that the server would not heed is refused.

use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use rowhouse_types::{Zone, parse_duration};

use super::{Failure, Result};

/// A session may choose a shorter one.
const IDLE_LIMIT: Duration = Duration::from_secs(600);
const MAX_BYTES: usize = 1024;
const MAX_SETTINGS: usize = 128;
const READ_ONLY: &str = "transaction_read_only";
const ISOLATION: &[&str] = &["repeatable read", "read committed", "read uncommitted"];

#[derive(Clone, Copy)]
enum Takes {
    /// Only the value that it has.
    Nothing,
    Anything,
    /// Any of these, all of which come to the value that it has.
    Alike(&'static [&'static str]),
    Flag,
    Time,
    Zone,
    /// A list of schemas in which only `public` can have tables.
    Path,
}

/// Each with its default, and whether a client is told of it unasked.
const KNOWN: &[(&str, &str, Takes, bool)] = &[
    ("application_name", "", Takes::Anything, true),
    ("bytea_output", "hex", Takes::Nothing, false),
    ("check_function_bodies", "on", Takes::Flag, false),
    ("client_encoding", "UTF8", Takes::Alike(&["utf-8", "'utf-8'", "unicode", "sql_ascii"]), true),
    ("client_min_messages", "notice", Takes::Anything, false),
    ("DateStyle", "ISO, MDY", Takes::Alike(&["iso", "iso, dmy", "iso, ymd", "iso,mdy"]), true),
    ("default_transaction_isolation", ISOLATION[0], Takes::Alike(ISOLATION), false),
    ("default_transaction_read_only", "off", Takes::Flag, true),
    ("extra_float_digits", "1", Takes::Alike(&["2", "3"]), false),
    ("idle_in_transaction_session_timeout", "10min", Takes::Time, false),
    ("in_hot_standby", "off", Takes::Nothing, true),
    ("integer_datetimes", "on", Takes::Nothing, true),
    ("IntervalStyle", "postgres", Takes::Alike(&["iso_8601"]), true),
    ("is_superuser", "off", Takes::Nothing, true),
    ("jit", "off", Takes::Flag, false),
    ("lc_collate", "C", Takes::Nothing, false),
    ("lock_timeout", "0", Takes::Nothing, false),
    ("max_identifier_length", "63", Takes::Nothing, false),
    ("max_index_keys", "32", Takes::Nothing, false),
    ("row_security", "on", Takes::Flag, false),
    ("search_path", "\"$user\", public", Takes::Path, false),
    ("server_encoding", "UTF8", Takes::Nothing, true),
    ("server_version", "16.4", Takes::Nothing, true),
    ("server_version_num", "160004", Takes::Nothing, false),
    ("session_authorization", "", Takes::Nothing, true),
    ("standard_conforming_strings", "on", Takes::Nothing, true),
    ("statement_timeout", "0", Takes::Time, false),
    ("TimeZone", "UTC", Takes::Zone, true),
    ("transaction_isolation", ISOLATION[0], Takes::Alike(ISOLATION), false),
    (READ_ONLY, "off", Takes::Flag, false),
];

/// Those that have been set, by their names as [`KNOWN`] has them.
type Values = BTreeMap<String, String>;

#[derive(Default)]
pub(super) struct Settings {
    /// A transaction on a cluster reads what is committed.
    lacks_snapshots: bool,
    /// What `RESET` goes back to.
    initial: Values,
    now: State,
    /// As the transaction found them, if it has changed any.
    before: Option<State>,
    /// Each savepoint's, by its depth, if they have changed since.
    saved: Vec<(usize, State)>,
    reported: Values,
    is_reported: bool,
}

#[derive(Clone, Default)]
struct State {
    lasting: Values,
    /// Until the transaction ends.
    local: Values,
}

impl Settings {
    /// Takes those of the client's greeting.
    pub(super) fn new(
        user: &str,
        mut given: HashMap<&str, &str>,
        lacks_snapshots: bool,
    ) -> Result<Self> {
        let mut settings = Self { lacks_snapshots, ..Self::default() };
        let options = given.remove("options").unwrap_or_default().replace("\\ ", "\0");
        for option in options.split_whitespace().filter(|word| *word != "-c") {
            let pair = option.trim_start_matches("-c").trim_start_matches("--").split_once('=');
            let (name, value) =
                pair.ok_or_else(|| Failure::unsupported(format!("the option {option}")))?;
            settings.set(&name.replace('-', "_"), Some(&value.replace('\0', " ")), false, 0)?;
        }
        given
            .into_iter()
            .try_for_each(|(name, value)| settings.set(name, Some(value), false, 0))?;
        settings
            .now
            .lasting
            .insert("session_authorization".into(), rowhouse_types::clipped(user, 256));
        settings.initial = settings.now.lasting.clone();
        settings.end_transaction(true);
        Ok(settings)
    }

    fn chosen(&self, name: &str) -> Option<&str> {
        self.now.local.get(name).or_else(|| self.now.lasting.get(name)).map(String::as_str)
    }

    /// Its name as it is spelt, and its value.
    pub(super) fn get(&self, name: &str) -> Result<(String, &str)> {
        let (name, known) = find(name)?;
        if self.lacks_snapshots && name.ends_with("transaction_isolation") {
            return Ok((name, ISOLATION[1]));
        }
        let inherited =
            || self.chosen("default_transaction_read_only").filter(|_| name == READ_ONLY);
        let value = self.chosen(&name).or_else(inherited).or(known.map(|it| it.0));
        value.map(|value| (name.clone(), value)).ok_or_else(|| unknown(&name))
    }

    pub(super) fn all(&self) -> Vec<(String, String)> {
        let own =
            self.now.lasting.keys().chain(self.now.local.keys()).filter(|it| it.contains('.'));
        let names = KNOWN.iter().map(|it| it.0).chain(own.map(String::as_str));
        let all = names.filter_map(|name| self.get(name).ok()).map(|it| (it.0, it.1.to_owned()));
        BTreeMap::from_iter(all).into_iter().collect()
    }

    /// With no value, it is reset. `depth` is the number of savepoints.
    pub(super) fn set(
        &mut self,
        name: &str,
        value: Option<&str>,
        is_local: bool,
        depth: usize,
    ) -> Result {
        let (name, known) = find(name)?;
        let value = match value {
            Some(value)
                if self.lacks_snapshots
                    && name.ends_with("transaction_isolation")
                    && value.eq_ignore_ascii_case(ISOLATION[0]) =>
            {
                return Err(Failure::unsupported("REPEATABLE READ on a cluster")
                    .hint("use READ COMMITTED, and SELECT … FOR UPDATE"));
            }
            Some(value) => Some(checked(&name, known, value)?),
            None => self.initial.get(&name).cloned(),
        };
        if self.now.lasting.len() + self.now.local.len() >= MAX_SETTINGS
            && self.chosen(&name).is_none()
        {
            return Err(Failure::new(
                "54000",
                format!("a session has at most {MAX_SETTINGS} settings"),
            ));
        }
        self.note_change(depth);
        let State { lasting, local } = &mut self.now;
        local.remove(&name);
        match value {
            _ if is_local || name == READ_ONLY => {
                local.insert(name, value.unwrap_or(known.map_or("", |it| it.0).to_owned()))
            }
            Some(value) => lasting.insert(name, value),
            None => lasting.remove(&name),
        };
        Ok(())
    }

    pub(super) fn reset_all(&mut self, depth: usize) {
        self.note_change(depth);
        self.now.lasting = self.initial.clone();
        self.now.local.retain(|name, _| name == READ_ONLY);
    }

    fn note_change(&mut self, depth: usize) {
        self.before.get_or_insert_with(|| self.now.clone());
        if self.saved.last().is_none_or(|(last, _)| *last < depth) {
            self.saved.push((depth, self.now.clone()));
        }
        self.is_reported = false;
    }

    /// Goes back to the savepoint that makes so many.
    pub(super) fn roll_back_to(&mut self, depth: usize) {
        while let Some((_, state)) = self.saved.pop_if(|(own, _)| *own >= depth) {
            self.now = state;
            self.is_reported = false;
        }
    }

    /// What was changed within savepoints that are gone now belongs to the one before them.
    pub(super) fn release_to(&mut self, depth: usize) {
        self.saved.iter_mut().for_each(|(own, _)| *own = depth.min(*own));
        self.saved.dedup_by_key(|(own, _)| *own);
    }

    pub(super) fn end_transaction(&mut self, is_committed: bool) {
        let Some(before) = self.before.take() else { return };
        if !is_committed {
            self.now = before;
        }
        self.now.local.clear();
        self.saved.clear();
        self.is_reported = false;
    }

    /// Those that the client must be told of.
    pub(super) fn unreported(&mut self) -> Vec<(&'static str, String)> {
        let mut changed = Vec::new();
        if std::mem::replace(&mut self.is_reported, true) {
            return changed;
        }
        for &(name, default, ..) in KNOWN.iter().filter(|it| it.3) {
            let value = self.chosen(name).unwrap_or(default).to_owned();
            if self.reported.insert(name.to_owned(), value.clone()).as_ref() != Some(&value) {
                changed.push((name, value));
            }
        }
        changed
    }

    pub(super) fn user(&self) -> &str {
        self.chosen("session_authorization").unwrap_or_default()
    }

    pub(super) fn is_read_only(&self) -> bool {
        self.chosen(READ_ONLY).or_else(|| self.chosen("default_transaction_read_only"))
            == Some("on")
    }

    /// The zone in which times are sent, if the client has chosen one.
    pub(super) fn zone(&self) -> Option<Zone> {
        zone(self.chosen("TimeZone")?)
    }

    pub(super) fn time_limit(&self) -> Option<Duration> {
        self.chosen("statement_timeout").and_then(duration).filter(|it| !it.is_zero())
    }

    pub(super) fn idle_limit(&self) -> Duration {
        let chosen = self.chosen("idle_in_transaction_session_timeout").and_then(duration);
        chosen.filter(|it| !it.is_zero()).map_or(IDLE_LIMIT, |it| it.min(IDLE_LIMIT))
    }
}

type Known = Option<(&'static str, Takes)>;

/// A name with a dot is the client's own.
fn find(name: &str) -> Result<(String, Known)> {
    match KNOWN.iter().find(|it| it.0.eq_ignore_ascii_case(name)) {
        Some(&(name, default, takes, _)) => Ok((name.to_owned(), Some((default, takes)))),
        None if name.contains('.') && name.len() <= MAX_BYTES => Ok((name.to_lowercase(), None)),
        None => Err(unknown(name)),
    }
}

fn unknown(name: &str) -> Failure {
    Failure::new("42704", format!("there is no setting called `{name}`"))
        .hint("SHOW ALL lists them")
}

fn checked(name: &str, known: Known, value: &str) -> Result<String> {
    let (default, takes) = known.unwrap_or(("", Takes::Anything));
    let lower = value.to_lowercase();
    let is_searched =
        |schema: &str| ["public", "$user", "pg_catalog"].contains(&schema.trim().trim_matches('"'));
    let taken = match takes {
        _ if value.len() > MAX_BYTES || value.contains('\0') => None,
        Takes::Nothing | Takes::Alike(_) if default.eq_ignore_ascii_case(value) => Some(default),
        Takes::Alike(all) if all.contains(&&*lower) => Some(default),
        Takes::Flag if ["on", "true", "yes", "1"].contains(&&*lower) => Some("on"),
        Takes::Flag if ["off", "false", "no", "0"].contains(&&*lower) => Some("off"),
        Takes::Nothing | Takes::Alike(_) => {
            let failure = Failure::unsupported(format!("{name} = {value}"));
            return Err(failure.hint(format!("it is always {default}")));
        }
        Takes::Path if !value.split(',').all(is_searched) => {
            let failure = Failure::unsupported("a search_path with a schema other than public");
            return Err(failure.hint("write the schema before the table"));
        }
        Takes::Anything | Takes::Path => Some(value),
        Takes::Time => duration(value).map(|_| value),
        Takes::Zone => zone(value).map(|_| value),
        Takes::Flag => None,
    };
    taken
        .map(str::to_owned)
        .ok_or_else(|| Failure::new("22023", format!("{name} cannot be `{value}`")))
}

/// A bare number is of milliseconds.
fn duration(text: &str) -> Option<Duration> {
    let text = text.replace(' ', "").replace("min", "m");
    let ms =
        text.trim_end_matches("ms").parse().ok().or_else(|| parse_duration(&text)?.try_into().ok());
    ms.filter(|&ms| ms <= i32::MAX as u64).map(Duration::from_millis)
}

/// As in POSIX, an offset counts westwards, unless it is a bare number of hours.
fn zone(text: &str) -> Option<Zone> {
    let offset = text.trim_start_matches("GMT").trim_start_matches("UTC");
    let name = match offset.split_at_checked(1) {
        _ if let Ok(hours) = text.parse::<i8>() => format!("{hours:+03}:00"),
        Some((sign @ ("+" | "-"), time)) => {
            let (hours, minutes) = time.split_once(':').unwrap_or((time, "00"));
            format!("{}{hours:0>2}:{minutes}", if sign == "+" { '-' } else { '+' })
        }
        _ => text.to_owned(),
    };
    Zone::named(&name).ok()
}
