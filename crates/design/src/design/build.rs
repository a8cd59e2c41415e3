//! Checks a draft as a whole, and compiles it.

use std::collections::HashSet;
use std::sync::Arc;

use rowhouse_model::{TableName, splits, unescape};

use super::expiry::Expiry;
use super::families::Families;
use super::orders::OrderBuilder;
use super::{Design, Parts, TablePer};
use crate::draft::{Draft, FieldDraft, InputSettings, Markers, Split};
use crate::error::{DesignError, Problem, choice};
use crate::field::{Field, Layout};
use crate::key::{Compiler, Key, Presplit};

/// More regions than this serve no cluster, and would only exhaust memory.
const MAX_REGIONS: u32 = 1 << 16;

impl Design {
    /// `markers` are those of the tables that exist; an order that they do not list is new.
    pub(super) fn build(draft: Draft, markers: Option<&Markers>) -> Result<Design, Problem> {
        let table = TableName::new(&draft.table)
            .map_err(|error| Problem::new(error.to_string()).under("table"))?;
        let layouts = [
            ("binary", Layout::Binary),
            ("text", Layout::Text),
            ("phoenix", Layout::Phoenix),
            ("ordered", Layout::Ordered),
        ];
        let layout = choice(&draft.layout, &layouts)
            .map_err(|problem| problem.under("layout"))?
            .unwrap_or(Layout::Binary);
        if layout.is_foreign() && (!draft.copies.is_empty() || draft.client_key.is_some()) {
            let problem =
                Problem::new("this layout is only read, so it has no copies and no `client_key`");
            return Err(problem
                .help("remove them, or `rekey` the table to another layout")
                .under("layout"));
        }
        let separator = separator(&draft, layout).map_err(|problem| problem.under("separator"))?;
        let fields = fields(&draft, layout).map_err(|problem| problem.under("fields"))?;
        let compiler = Compiler { fields: &fields, layout, separator: separator.as_bytes() };
        let families = Families::build(&draft, &fields)?;
        let builder =
            OrderBuilder { draft: &draft, table, compiler, fields: &fields, families, markers };
        let mut orders = builder.build()?;
        let is_idle =
            |it: &&Field| it.source().precision.is_some() && !orders[0].holds_in_key(it.index());
        if let Some(field) = fields.iter().find(is_idle) {
            let problem =
                Problem::new("`precision` is for a time that the key holds to that period");
            return Err(problem
                .help("remove it, or put the period into the key")
                .under("precision")
                .under(field.name())
                .under("fields"));
        }
        let other_rows = choice(&draft.other_rows, &[("fail", false), ("ignore", true)]);
        orders[0].ignores_misfits =
            other_rows.map_err(|problem| problem.under("other_rows"))? == Some(true);
        choice(&draft.on_conflict, &[("replace", ()), ("error", ())])
            .map_err(|problem| problem.under("on_conflict"))?;
        let salt = draft.client_key.as_ref().map(|key| super::client_key::salt(key, &orders[0]));
        let salt = salt.transpose().map_err(|problem| problem.under("client_key"))?;
        let expiry = Expiry::build(&draft, &fields, &orders)?;
        let table_per =
            draft.table_per.as_deref().map(|text| TablePer::build(text, compiler, &orders[0]));
        let table_per = table_per.transpose().map_err(|problem| problem.under("table_per"))?;
        check_input(&draft.input).map_err(|problem| problem.under("input"))?;
        let mut by_name: Vec<usize> = (0..fields.len()).collect();
        by_name.sort_by_key(|index| fields[*index].name());
        Ok(Design(Arc::new(Parts {
            draft,
            layout,
            separator,
            fields,
            by_name,
            expiry,
            table_per,
            salt,
            orders,
        })))
    }
}

fn separator(draft: &Draft, layout: Layout) -> Result<String, Problem> {
    match (layout, draft.separator.as_deref()) {
        (Layout::Text, Some(text)) if text.contains(|c: char| c.is_ascii_digit()) => {
            Err(Problem::new("a separator may hold no digit")
                .help("use a sign such as \"-\", \"_\" or \"|\""))
        }
        (Layout::Text, text) => Ok(text.unwrap_or("-").to_owned()),
        (_, None) => Ok(String::new()),
        (_, Some(_)) => Err(Problem::new("only the text layout has a separator")
            .help("add layout = \"text\", or remove this")),
    }
}

fn check_input(input: &InputSettings) -> Result<(), Problem> {
    let check = |name: &str, word, words: &[&str]| {
        let choices: Vec<_> = words.iter().map(|word| (*word, ())).collect();
        choice(word, &choices).map(drop).map_err(|problem| problem.under(name))
    };
    check("quotes", &input.quotes, &["double", "backslash", "none"])?;
    check("decimal", &input.decimal, &["point", "comma"])?;
    check("date_order", &input.date_order, &["dmy", "mdy"])
}

fn fields(draft: &Draft, layout: Layout) -> Result<Arc<[Field]>, Problem> {
    if draft.fields.is_empty() {
        return Err(Problem::new("the design has no fields")
            .help("add lines such as id = \"int\" under [fields]"));
    }
    let mut names = HashSet::new();
    let build = |(index, field): (usize, &FieldDraft)| {
        let built = if !field.name.is_empty() && names.insert(field.name.clone()) {
            Field::build(index, draft, layout)
        } else {
            let help = "give it another, and name its input column with `from`";
            Err(Problem::new("a field needs a name of its own").help(help).on_name())
        };
        built.map_err(|problem| problem.under(&field.name))
    };
    draft.fields.iter().enumerate().map(build).collect()
}

/// The pre-split of one order. Explicit `splits` are keys of the main order alone.
pub(super) fn presplit(draft: &Draft, key: &Key, is_main: bool) -> Result<Presplit, Problem> {
    if draft.regions.is_some_and(|regions| !(1..=MAX_REGIONS).contains(&regions)) {
        return Err(
            Problem::new(format!("`regions` must be from 1 to {MAX_REGIONS}")).under("regions")
        );
    }
    let Some(listed) = draft.splits.as_ref().filter(|_| is_main) else {
        return Ok(key.presplit(draft.regions));
    };
    if draft.regions.is_some_and(|regions| regions as usize != listed.len() + 1) {
        let message =
            format!("`splits` make {} regions, and `regions` says otherwise", listed.len() + 1);
        return Err(Problem::new(message).help("keep one of the two").under("regions"));
    }
    let point = |(i, split): (usize, &Split)| match split {
        Split::Key(text) => Ok(unescape(text).into()),
        Split::Number(n) => key.split_at_number(*n).ok_or_else(|| {
            let help = "give the key in quotes, in \\xNN notation";
            Problem::new(format!("the key's first part cannot be {n}")).help(help).under(i)
        }),
    };
    let points = listed.iter().enumerate().map(point).collect::<Result<Vec<_>, _>>();
    let points = points.and_then(|points| {
        splits::checked(&points).map_err(|error| Problem::new(error.to_string()))
    });
    points.map(Presplit::At).map_err(|problem| problem.under("splits"))
}

impl Design {
    /// Whether records can be written under it.
    ///
    /// # Errors
    /// If its layout is that of another library.
    pub fn check_writable(&self) -> Result<(), DesignError> {
        let problem = || {
            let message = format!(
                "`{}` has the layout of another library, which Rowhouse only reads",
                self.table()
            );
            Problem::new(message)
                .help("write through that library, or `rekey` the table to another layout")
        };
        if self.0.layout.is_foreign() { Err(problem().located("")) } else { Ok(()) }
    }
}

impl Draft {
    /// Checks the draft.
    ///
    /// # Errors
    /// The first fault, placed in the text that [`Draft::to_toml`] gives.
    pub fn build(&self) -> Result<Design, DesignError> {
        Design::build(self.clone(), None).map_err(|problem| problem.located(&self.to_toml()))
    }
}
