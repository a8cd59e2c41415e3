//! How a table is marked while `copy` or `import` fills it.

use rowhouse_model::TableDescriptor;

use crate::descriptor::{DESIGN, SALT};

/// Mark a table that `copy` has not finished: where it comes from, and the design that it has there.
const INCOMING: &str = "rowhouse.incoming";
const INCOMING_DESIGN: &str = "rowhouse.incoming.design";

/// What such a table gets only at the end.
const WITHHELD: [&str; 3] = [DESIGN, SALT, "READONLY"];

/// The mark of a table that is being copied.
#[derive(PartialEq)]
pub(crate) struct Incoming {
    pub source: String,
    design: String,
}

impl Incoming {
    pub(crate) fn new(source: &str, original: &TableDescriptor) -> Self {
        // HBase takes an empty attribute for none.
        let source = if source.is_empty() { "another database" } else { source }.to_owned();
        Self { source, design: text_of(original, DESIGN).unwrap_or("none".to_owned()) }
    }

    pub(crate) fn of(descriptor: &TableDescriptor) -> Option<Self> {
        let design = text_of(descriptor, INCOMING_DESIGN).unwrap_or_default();
        Some(Self { source: text_of(descriptor, INCOMING)?, design })
    }

    /// The descriptor of a table while it is being copied. Only the one that was named is marked.
    pub(crate) fn on(&self, mut descriptor: TableDescriptor, is_named: bool) -> TableDescriptor {
        WITHHELD.iter().for_each(|name| descriptor.attributes.remove(name));
        match is_named {
            true => descriptor.with(INCOMING, &self.source).with(INCOMING_DESIGN, &self.design),
            false => descriptor,
        }
    }
}

fn text_of(descriptor: &TableDescriptor, attribute: &str) -> Option<String> {
    descriptor.attributes.get(attribute).map(|text| String::from_utf8_lossy(text).into())
}

/// The descriptor of a table that has been copied from `source`.
pub(crate) fn arrived(
    mut descriptor: TableDescriptor,
    source: &TableDescriptor,
) -> TableDescriptor {
    [INCOMING, INCOMING_DESIGN].iter().for_each(|name| descriptor.attributes.remove(name));
    for name in WITHHELD {
        source.attributes.get(name).inspect(|value| descriptor.attributes.set(name, value));
    }
    descriptor
}
