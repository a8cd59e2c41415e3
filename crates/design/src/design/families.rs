//! Which column each field goes to.

use std::collections::HashMap;

use rowhouse_model::{Bytes, FamilyDescriptor, FamilyDescriptorExt, unescape};

use crate::FieldExt;
use crate::draft::{Draft, FamilyDraft};
use crate::error::{Problem, choice};
use crate::field::{Field, Stored};

/// The family of every field that is not given one.
const DEFAULT_FAMILY: &str = "d";

/// The column of a field, whether or not a given key order needs it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Place {
    pub family: String,
    pub qualifier: Bytes,
    /// Whether the design names the column.
    pub explicit: bool,
}

pub(super) struct Families {
    declared: Vec<(String, FamilyDescriptor)>,
    /// By field.
    pub places: Vec<Place>,
}

impl Families {
    pub(super) fn build(draft: &Draft, fields: &[Field]) -> Result<Families, Problem> {
        let mut listed_in: Vec<Option<&str>> = vec![None; fields.len()];
        let mut declared = Vec::new();
        for family in &draft.families {
            let under = |problem: Problem| problem.under(&family.name).under("families");
            declared.push((family.name.clone(), descriptor(family).map_err(under)?));
            for (i, name) in family.fields.iter().enumerate() {
                let under = |problem: Problem| under(problem.under(i).under("fields"));
                let index = Field::find(fields, name).map_err(under)?.index();
                if let Some(other) = listed_in[index].replace(&family.name) {
                    return Err(under(
                        Problem::new(format!("`{name}` is in family `{other}` already"))
                            .help("list it once"),
                    ));
                }
            }
        }
        let mut places: Vec<Place> = Vec::new();
        let mut owners = HashMap::new();
        for (field, listed_in) in fields.iter().zip(listed_in) {
            let column = draft.fields[field.index()].column.as_deref();
            let place = place(field, column, listed_in)
                .and_then(|place| unshared(place, field, &mut owners));
            places.push(
                place.map_err(|problem| {
                    problem.under("column").under(field.name()).under("fields")
                })?,
            );
        }
        Ok(Families { declared, places })
    }

    pub(super) fn declared(&self) -> impl Iterator<Item = &str> {
        self.declared.iter().map(|(name, _)| name.as_str())
    }

    /// The family for a record that has nothing to store.
    pub(super) fn fallback(&self) -> &str {
        self.declared().next().unwrap_or(DEFAULT_FAMILY)
    }

    pub(super) fn descriptor(&self, name: &str) -> FamilyDescriptor {
        let declared = self.declared.iter().find(|(declared, _)| declared == name);
        declared.map_or_else(|| FamilyDescriptor::new(name), |(_, descriptor)| descriptor.clone())
    }
}

fn descriptor(family: &FamilyDraft) -> Result<FamilyDescriptor, Problem> {
    let codecs = [
        ("none", "NONE"),
        ("lz4", "LZ4"),
        ("snappy", "SNAPPY"),
        ("gzip", "GZ"),
        ("gz", "GZ"),
        ("zstd", "ZSTD"),
    ];
    let blooms = [("none", "NONE"), ("row", "ROW"), ("rowcol", "ROWCOL")];
    let compression =
        choice(&family.compression, &codecs).map_err(|problem| problem.under("compression"))?;
    let bloom = choice(&family.bloom, &blooms).map_err(|problem| problem.under("bloom"))?;
    let settings = [
        ("VERSIONS", family.versions.map(|versions| versions.to_string())),
        ("COMPRESSION", compression.map(str::to_owned)),
        ("BLOOMFILTER", bloom.map(str::to_owned)),
    ];
    let set = settings.into_iter().filter_map(|(name, value)| Some((name, value?)));
    checked(set.fold(FamilyDescriptor::new(&family.name), |family, (name, value)| {
        family.with(name, value)
    }))
}

fn checked(family: FamilyDescriptor) -> Result<FamilyDescriptor, Problem> {
    family.settings().map(|_| family).map_err(|error| Problem::new(error.to_string()))
}

fn place(field: &Field, column: Option<&str>, listed_in: Option<&str>) -> Result<Place, Problem> {
    let Some(column) = column else {
        let family = listed_in.unwrap_or(DEFAULT_FAMILY).to_owned();
        return Ok(Place { family, qualifier: field.name().to_owned().into(), explicit: false });
    };
    let Some((family, qualifier)) = column.split_once(':') else {
        let help = format!("write \"family:qualifier\", as in \"{DEFAULT_FAMILY}:{column}\"");
        return Err(Problem::new("this column has no family").help(help));
    };
    checked(FamilyDescriptor::new(family))?;
    if let Some(other) = listed_in.filter(|other| *other != family) {
        return Err(Problem::new(format!("family `{other}` lists this field too"))
            .help("keep one of the two"));
    }
    Ok(Place { family: family.to_owned(), qualifier: unescape(qualifier).into(), explicit: true })
}

/// A column has one value, but a field that shows a cell's time may share it.
fn unshared<'a>(
    place: Place,
    field: &'a Field,
    owners: &mut HashMap<(String, Bytes), &'a Field>,
) -> Result<Place, Problem> {
    if field.stored() == Stored::Timestamp {
        return Ok(place);
    }
    match owners.insert((place.family.clone(), place.qualifier.clone()), field) {
        Some(owner) => Err(Problem::new(format!(
            "`{}` and `{}` have the same column",
            owner.name(),
            field.name()
        ))
        .help("give one of them another `column`")),
        None => Ok(place),
    }
}
