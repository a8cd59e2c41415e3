//! The form in which a table's descriptor keeps its design: the design file, and then
//!
//! ```toml
//! [stored]
//! encoding = 1
//! markers = { "" = ["d"], by_callee = ["d"] }
//! ```
//!
//! `markers` names, for the table (`""`) and each copy, the families in which every record has a
//! marker cell. A family that was added later has none, and nor has a table built by hand.

use easy_ext::ext;

use super::Design;
use crate::DesignExt;
use crate::draft::{ENCODING, Markers, read, write};
use crate::error::DesignError;

impl Design {
    fn markers(&self) -> Markers {
        self.orders()
            .iter()
            .map(|order| (order.name().unwrap_or_default().to_owned(), order.marked.clone()))
            .collect()
    }

    fn with_markers(&self, markers: &Markers) -> Design {
        Design::build(self.draft().clone(), Some(markers)).expect("markers make no design invalid")
    }
}

/// For Rowhouse's own crates.
#[ext(DesignStorage)]
pub impl Design {
    /// The text for a table's descriptor.
    fn to_stored(&self) -> String {
        let entry = |(name, families): (String, Vec<String>)| {
            format!("{} = {}", write::name(&name), write::list(&families))
        };
        let markers: Vec<String> = self.markers().into_iter().map(entry).collect();
        format!(
            "{}\n[stored]\nencoding = {ENCODING}\nmarkers = {{ {} }}\n",
            self.draft().to_toml(),
            markers.join(", ")
        )
    }

    /// Reads what [`Design::to_stored`] wrote.
    ///
    /// # Errors
    /// If the text is damaged, or has an encoding that this version does not know.
    fn from_stored(text: &str) -> Result<Design, DesignError> {
        read::document(text, |mut top| {
            let markers = read::stored(&mut top)?;
            Design::build(read::draft(top)?, Some(&markers))
        })
    }

    /// This design for a table that other programs write to. Their rows have no marker cells, so
    /// queries read whole rows.
    fn without_markers(&self) -> Design {
        let mut markers = self.markers();
        markers.insert(String::new(), Vec::new());
        self.with_markers(&markers)
    }

    /// This design for the tables that were filled under `stored`, which it replaces without a
    /// rewrite.
    fn succeeding(&self, stored: &Design) -> Design {
        self.with_markers(&stored.markers())
    }
}
