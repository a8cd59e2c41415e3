//! A body in JSON or XML, in a fraction of the memory that a tree of maps would take.

use std::fmt;

use serde::de::{Deserialize, Deserializer, MapAccess, SeqAccess, Visitor};

pub(super) type Members = Vec<(Box<str>, Node)>;

/// Numbers and truths are text, as they are in XML.
pub(super) enum Node {
    Null,
    Text(Box<str>),
    List(Vec<Node>),
    Object(Members),
}

impl Node {
    pub(super) fn object(mut members: Members) -> Self {
        members.shrink_to_fit();
        Self::Object(members)
    }
}

impl<'de> Deserialize<'de> for Node {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Builder)
    }
}

struct Builder;

macro_rules! as_text {
    ($($visit:ident: $ty:ty),*) => {
        $(fn $visit<E>(self, value: $ty) -> Result<Node, E> {
            Ok(Node::Text(value.to_string().into()))
        })*
    };
}

impl<'de> Visitor<'de> for Builder {
    type Value = Node;

    as_text!(visit_str: &str, visit_bool: bool, visit_i64: i64, visit_u64: u64, visit_f64: f64);

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("any JSON")
    }

    fn visit_unit<E>(self) -> Result<Node, E> {
        Ok(Node::Null)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Node, A::Error> {
        let items = std::iter::from_fn(|| list.next_element().transpose());
        let mut items = items.collect::<Result<Vec<_>, _>>()?;
        items.shrink_to_fit();
        Ok(Node::List(items))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Node, A::Error> {
        std::iter::from_fn(|| map.next_entry().transpose())
            .collect::<Result<_, _>>()
            .map(Node::object)
    }
}
