use std::io::Write;
use std::path::PathBuf;

use clap::Args;
use rowhouse::store::{Escaped, unescape};
use rowhouse::{Design, Field, Type, Value};
use rowhouse_design::parts::Term;
use rowhouse_design::{DesignExt, FieldExt, KeyOrder, RecordKey};
use rowhouse_formats::write::{Column, Destination};
use rowhouse_types::did_you_mean;

use super::failure::{Failure, Result};
use super::files::read_design;
use super::output::OutputArgs;
use super::terminal::tell;

/// Print a record's row key, or read one back
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Key {
    /// The design
    #[arg(value_name = "D.toml")]
    design: PathBuf,
    /// The record; a time is in the field's format or ISO 8601
    #[arg(
        value_name = "FIELD=VALUE",
        required_unless_present = "decode",
        conflicts_with = "OutputArgs"
    )]
    values: Vec<String>,
    /// Print what this key holds instead
    #[arg(long, value_name = "KEY", conflicts_with = "values", allow_hyphen_values = true)]
    decode: Option<String>,
    /// Keys are in hex, not in \xNN notation
    #[arg(long)]
    hex: bool,
    /// Use the key of this copy
    #[arg(long, value_name = "NAME")]
    copy: Option<String>,
    #[command(flatten)]
    output: OutputArgs,
}

const EXAMPLES: &str = "\
Examples:
  rowhouse key cdn.toml time=2010-10-01 protocol=http cp=cp001 url=/a.flv
  rowhouse key cdn.toml --decode 201010-http-cp001-/a.flv";

impl Key {
    pub(super) fn run(self) -> Result {
        let design = read_design(&self.design)?;
        let order = design.orders().iter().find(|order| order.name() == self.copy.as_deref());
        let order = order.ok_or_else(|| {
            let name = self.copy.as_deref().unwrap_or_default();
            let copies = design.copies().iter();
            let help = did_you_mean(name, copies.filter_map(KeyOrder::name), "copies");
            Failure::new(format!("there is no copy called `{name}`")).help(help)
        })?;
        match &self.decode {
            Some(key) => {
                let row = if self.hex { from_hex(key)? } else { unescape(key) };
                let (columns, values) = decode(&design, order, &row, |bytes| self.spell(bytes))?;
                self.output.print(columns, [values])
            }
            None => self.encode(&design, order),
        }
    }

    fn encode(&self, design: &Design, order: &KeyOrder) -> Result {
        let mut values = vec![Value::Missing; design.fields().len()];
        for pair in &self.values {
            let (field, value) = assignment(design, pair)?;
            values[field.index()] = value;
        }
        let unique = design.unique(&values, &mut Vec::new());
        // The parts after the bar do not change the row, so their fields may be left out.
        let in_row =
            |at| order.row_key().segments().iter().any(|part| part.term.fields().any(|f| f == at));
        let mut has_qualifier = order.is_wide();
        for field in
            order.key_fields().iter().filter(|&&at| !in_row(at)).map(|&at| &design.fields()[at])
        {
            if values[field.index()].is_missing() && !field.is_optional() {
                values[field.index()] = any_value(field);
                has_qualifier = false;
            }
        }
        let lacks = |field: &&Field| values[field.index()].is_missing() && !field.is_optional();
        let key_fields = order.key_fields().iter().map(|&at| &design.fields()[at]);
        let lacking =
            Vec::from_iter(key_fields.filter(lacks).map(|it| format!("{}=VALUE", it.name())));
        if !lacking.is_empty() {
            return Err(Failure::new("the key needs a value for each of its fields")
                .help(format!("add {}", lacking.join(" "))));
        }
        let mut key = RecordKey::default();
        order
            .encode_key(&values, unique, &mut key)
            .map_err(|error| Failure::new(error.to_string()))?;
        let mut out = Destination::open(None)?;
        writeln!(out, "{}", self.spell(&key.row))?;
        out.finish()?;
        if has_qualifier {
            tell(format_args!("The record's qualifiers start with {}", self.spell(&key.column)));
        }
        Ok(())
    }

    fn spell(&self, bytes: &[u8]) -> String {
        match self.hex {
            true => hex::encode(bytes),
            false => Escaped(bytes).to_string(),
        }
    }
}

/// A column for each part: the field that it holds in full, or else what is left of one.
pub(super) fn decode(
    design: &Design,
    order: &KeyOrder,
    row: &[u8],
    spell: impl Fn(&[u8]) -> String,
) -> Result<(Vec<Column>, Vec<Value<'static>>)> {
    let record = order.decode_row_key(row).map_err(rowhouse::Error::from)?;
    let mut columns = Vec::new();
    let mut values = Vec::new();
    for (part, place) in
        order.row_key().cut(row).filter(|(part, _)| !matches!(part.term, Term::Literal(_)))
    {
        if let Some(field) = part.term.whole_field().map(|at| &design.fields()[at]) {
            columns.push(Column {
                zone: field.zone().clone(),
                ..Column::new(field.name(), field.ty())
            });
            values.push(record[field.index()].clone());
        } else {
            let body = &row[place.start..place.end - part.trailer.len()];
            columns.push(Column { ty: None, ..Column::new(&part.label, Type::Text) });
            values.push(part.explain(body, design.fields()).unwrap_or_else(|| spell(body).into()));
        }
    }
    Ok((columns, values))
}

fn assignment<'a>(design: &'a Design, pair: &'a str) -> Result<(&'a Field, Value<'a>)> {
    // A name may hold `=` too.
    let named =
        |field: &'a Field| Some((field, pair.strip_prefix(field.name())?.strip_prefix('=')?));
    let Some((field, text)) =
        design.fields().iter().filter_map(named).min_by_key(|(_, text)| text.len())
    else {
        let (name, _) = pair
            .split_once('=')
            .ok_or_else(|| Failure::usage(format!("`{pair}` is not FIELD=VALUE")))?;
        let help = did_you_mean(name, design.fields().iter().map(Field::name), "fields");
        return Err(Failure::new(format!("there is no field called `{name}`")).help(help));
    };
    let value = field
        .parse(text)
        .map_err(|error| Failure::new(format!("{}: found {text:?}, {error}", field.name())))?;
    Ok((field, value))
}

fn any_value(field: &Field) -> Value<'static> {
    let plain =
        || field.convert(if field.ty().is_time() { Value::Date(0) } else { Value::Int(0) }).ok();
    field.values().and_then(|values| values.first().cloned()).or_else(plain).unwrap_or_default()
}

fn from_hex(text: &str) -> Result<Vec<u8>> {
    hex::decode(text.trim().trim_start_matches("0x"))
        .map_err(|_| Failure::new(format!("`{text}` is not pairs of hex digits")))
}
