//! The database as one run of a query sees it. Each part is read when it is first needed.

mod classes;
mod rows;

use std::cell::{OnceCell, RefCell};
use std::collections::HashMap;
use std::rc::Rc;

use jiff::Timestamp;
use jiff::tz::TimeZone;
use regex::{Regex, RegexBuilder};

use crate::budget::Budget;
use crate::context::Context;
use crate::error::{Result, error, fail};
use crate::names::{self, quote};
use crate::relations::{self, Relation};
use crate::types::{TYPES, Type};

pub(crate) use classes::Class;
use classes::{Classes, Oids};

/// The OID of the only role.
pub(crate) const USER_OID: u32 = 10;

/// What tools look up in order to read the catalog, for a context that does not say.
const DEFAULT_SETTINGS: [(&str, &str); 4] = [
    ("default_table_access_method", "heap"),
    ("jit", "off"),
    ("max_identifier_length", "63"),
    ("max_index_keys", "32"),
];

pub(crate) struct Catalog<'a> {
    pub context: &'a dyn Context,
    pub budget: Budget,
    pub now: Timestamp,
    classes: OnceCell<Result<Classes>>,
    schemas: OnceCell<Result<Vec<(u32, String)>>>,
    search_path: RefCell<Option<Rc<[String]>>>,
    regexes: RefCell<HashMap<String, Rc<Regex>>>,
}

impl<'a> Catalog<'a> {
    pub(crate) fn new(context: &'a dyn Context) -> Catalog<'a> {
        Catalog {
            context,
            budget: Budget::default(),
            now: Timestamp::now(),
            classes: OnceCell::new(),
            schemas: OnceCell::new(),
            search_path: RefCell::default(),
            regexes: RefCell::default(),
        }
    }

    pub(crate) fn classes(&self) -> Result<&Classes> {
        let classes = self.classes.get_or_init(|| Classes::new(self.context.tables()?));
        classes.as_ref().map_err(Clone::clone)
    }

    /// The OID and name of each.
    pub(crate) fn schemas(&self) -> Result<&[(u32, String)]> {
        let schemas = self.schemas.get_or_init(|| {
            let mut names = self.context.schemas()?;
            names.retain(|name| !relations::is_system(name));
            names.sort();
            names.dedup();
            let mut oids = Oids::default();
            let own = [(11, "pg_catalog".into()), (13_000, "information_schema".into())];
            let numbered = |it: String| (if it == "public" { 2200 } else { oids.of(&[&it]) }, it);
            Ok(own.into_iter().chain(names.into_iter().map(numbered)).collect())
        });
        schemas.as_deref().map_err(Clone::clone)
    }

    fn settings(&self) -> Vec<(String, String)> {
        let mut settings = self.context.settings();
        for (name, value) in DEFAULT_SETTINGS {
            if !settings.iter().any(|it| it.0 == name) {
                settings.push((name.into(), value.into()));
            }
        }
        settings
    }

    pub(crate) fn setting(&self, name: &str) -> Result<Option<String>> {
        let settings = self.settings();
        self.budget.work(settings.len())?;
        Ok(settings.into_iter().find(|it| it.0.eq_ignore_ascii_case(name)).map(|it| it.1))
    }

    pub(crate) fn set(&self, name: &str, value: &str, is_local: bool) -> Result<()> {
        self.search_path.take();
        self.context.set(name, value, is_local)
    }

    /// UTC stands in for a zone that is not known here: the time is the same, and shows its offset.
    pub(crate) fn zone(&self) -> TimeZone {
        let name = self.setting("TimeZone").ok().flatten();
        name.and_then(|name| TimeZone::get(&name).ok()).unwrap_or(TimeZone::UTC)
    }

    /// The schemas of the setting `search_path` that exist.
    pub(crate) fn search_path(&self) -> Result<Rc<[String]>> {
        if let Some(path) = &*self.search_path.borrow() {
            return Ok(path.clone());
        }
        let setting = self.setting("search_path")?.unwrap_or("public".into());
        let schemas = self.schemas()?;
        let mut path = Vec::new();
        for name in names::split(&setting, ',').unwrap_or_default() {
            let name = if name == "$user" { self.context.user().into() } else { name };
            if schemas.iter().any(|(_, schema)| *schema == name) && !path.contains(&name) {
                path.push(name);
            }
        }
        Ok(self.search_path.borrow_mut().insert(path.into()).clone())
    }

    /// What an unqualified name means.
    fn search(&self, name: &str) -> Result<Option<&Class>> {
        let classes = self.classes()?;
        let path = self.search_path()?;
        let mut schemas = ["pg_catalog"].into_iter().chain(path.iter().map(String::as_str));
        Ok(schemas.find_map(|schema| classes.with_name(schema, name)))
    }

    pub(crate) fn is_visible(&self, class: &Class) -> Result<bool> {
        Ok(self.search(&class.name)?.is_some_and(|found| found.schema == class.schema))
    }

    /// The OID that a name stands for in a type such as `regclass`.
    pub(crate) fn oid_of(&self, ty: Type, text: &str) -> Result<u32> {
        self.budget.work(50)?;
        let missing = |code, noun| error!(code, "{noun} \"{text}\" does not exist");
        if ty == Type::REGTYPE {
            return Type::parse(text).map(Type::oid).ok_or_else(|| missing("42704", "type"));
        }
        let mut path = names::split(text, '.')?;
        let name = path.pop().unwrap_or_default();
        match (ty, path.pop()) {
            (Type::REGCLASS, schema) => {
                let own = Relation::find(schema.as_deref(), &name);
                if let Some(relation) = own.filter(|it| relations::is_system(it.schema)) {
                    return Ok(relation.oid);
                }
                let class = match schema {
                    Some(schema) => self.classes()?.with_name(&schema, &name),
                    None => self.search(&name)?,
                };
                class.map(|class| class.oid).ok_or_else(|| missing("42P01", "relation"))
            }
            (Type::REGNAMESPACE, None) => {
                let schema = self.schemas()?.iter().find(|it| it.1 == name);
                schema.map(|it| it.0).ok_or_else(|| missing("3F000", "schema"))
            }
            (Type::REGROLE, None) if name == self.context.user() => Ok(USER_OID),
            (Type::REGROLE, None) => Err(missing("42704", "role")),
            (Type::REGPROC, _) => {
                let function = functions().find(|it| it.1 == name);
                function.map(|it| it.0).ok_or_else(|| missing("42883", "function"))
            }
            _ => fail!("42602", "invalid name syntax"),
        }
    }

    /// The reverse of `oid_of`.
    pub(crate) fn name_of(&self, ty: Type, oid: u32) -> Result<Option<String>> {
        self.budget.work(20)?;
        Ok(match ty {
            Type::REGCLASS => match self.classes()?.with_oid(oid) {
                Some(class) if self.is_visible(class)? => Some(quote(&class.name)),
                class => class.map(Class::qualified_name),
            },
            Type::REGTYPE => TYPES.contains_key(&Type(oid)).then(|| Type(oid).to_string()),
            Type::REGNAMESPACE => {
                self.schemas()?.iter().find(|it| it.0 == oid).map(|it| quote(&it.1))
            }
            Type::REGROLE => (oid == USER_OID).then(|| quote(self.context.user())),
            _ => functions().find(|it| it.0 == oid).map(|it| it.1.clone()),
        })
    }

    /// A compiled expression in which, as in PostgreSQL, `.` matches a line's end too.
    pub(crate) fn regex(&self, pattern: &str) -> Result<Rc<Regex>> {
        const MAX_BYTES: usize = 1 << 18;
        if let Some(regex) = self.regexes.borrow().get(pattern) {
            return Ok(regex.clone());
        }
        if pattern.len() > 10_000 {
            fail!("2201B", "the regular expression is too long");
        }
        self.budget.work(10_000 + 1000 * pattern.len())?;
        self.budget.allocate(MAX_BYTES)?;
        let mut builder = RegexBuilder::new(pattern);
        builder.dot_matches_new_line(true).size_limit(MAX_BYTES).dfa_size_limit(MAX_BYTES);
        let regex =
            builder.build().map_err(|why| error!("2201B", "invalid regular expression: {why}"))?;
        Ok(self.regexes.borrow_mut().entry(pattern.into()).or_insert(regex.into()).clone())
    }
}

/// The functions that `pg_type` refers to, some more than once.
fn functions() -> impl Iterator<Item = &'static (u32, String)> {
    TYPES.values().flat_map(|definition| &definition.functions).filter(|it| it.0 != 0)
}
