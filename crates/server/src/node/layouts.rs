//! The layouts that have been made, which hold until the catalog changes.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::RwLock;
use rowhouse_front::Source;
use rowhouse_model::Rights;
use rowhouse_service::{User, UserStore};

use super::layout::Layout;

/// For HBase's clients, and for those that keep designs themselves.
#[derive(Default)]
pub(crate) struct Layouts([RwLock<Option<Made>>; 2]);

struct Made {
    whole: Arc<Layout>,
    /// For those who may not read everything.
    parts: HashMap<User, Arc<Layout>>,
}

impl Layouts {
    #[inline]
    pub(crate) fn of(&self, source: &Source, user: &UserStore) -> Arc<Layout> {
        let version = source.catalog_version();
        let sees_all = user.user().rights().contains(Rights::READ);
        let cached = &self.0[usize::from(user.keeps_designs())];
        if let Some(made) = cached.read().as_ref().filter(|it| it.whole.version >= version)
            && let Some(layout) =
                if sees_all { Some(&made.whole) } else { made.parts.get(user.user()) }
        {
            return layout.clone();
        }
        let mut cached = cached.write();
        cached.take_if(|it| it.whole.version < version);
        let Made { whole, parts } = cached.get_or_insert_with(|| Made {
            whole: Layout::of(source, user.keeps_designs()).into(),
            parts: HashMap::new(),
        });
        match sees_all {
            true => whole.clone(),
            false => parts
                .entry(user.user().clone())
                .or_insert_with(|| whole.seen_by(user).into())
                .clone(),
        }
    }
}
