//! A body in JSON or XML, taken apart member by member.
//!
//! XML's attributes and children are both members, and an element's text is the member `$`. So
//! numbers may be text, and one value stands for a list of one.

use std::str::FromStr;

use super::media::from_base64;
use super::node::{Members, Node};
use super::{Refusal, Result, parse};
use rowhouse_hbase_proto::proto::Pair;
use rowhouse_model::Bytes;

pub(super) struct Tree {
    name: String,
    members: Members,
}

impl Tree {
    pub(super) fn from_json(name: &str, json: &[u8]) -> Result<Self> {
        let not_json = |error| Refusal::bad(format!("the {name} is not JSON: {error}"));
        Self::new(name, serde_json::from_slice(json).map_err(not_json)?)
    }

    pub(super) fn new(name: &str, value: Node) -> Result<Self> {
        let members = match value {
            Node::Object(members) => members,
            Node::List(_) => return Err(Refusal::bad(format!("a {name} cannot be a list"))),
            text => vec![("$".into(), text)],
        };
        Ok(Self { name: name.to_owned(), members })
    }

    /// Older clients write `@` before what is an attribute in XML. There, each child is a member.
    fn values(&mut self, name: &str) -> Vec<Node> {
        let is_it = |(own, _): &mut (Box<str>, Node)| own.strip_prefix('@').unwrap_or(own) == name;
        self.members.extract_if(.., is_it).fold(Vec::new(), |mut all, (_, value)| {
            match value {
                Node::Null => {}
                Node::List(values) if all.is_empty() => return values,
                Node::List(values) => all.extend(values),
                value => all.push(value),
            }
            all
        })
    }

    /// Translates each child of that name, and refuses any member of it that `translate` left.
    pub(super) fn children<T>(
        &mut self,
        name: &str,
        translate: impl Fn(&mut Self) -> Result<T>,
    ) -> Result<Vec<T>> {
        let values = self.values(name).into_iter();
        values.map(|value| Self::new(name, value)?.whole(&translate)).collect()
    }

    pub(super) fn whole<T>(mut self, translate: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let translated = translate(&mut self)?;
        match self.members.iter().find(|(_, value)| !matches!(value, Node::Null)) {
            Some((extra, _)) => Err(Refusal::bad(format!("a {} has no {extra:?}", self.name))),
            None => Ok(translated),
        }
    }

    pub(super) fn texts(&mut self, name: &str) -> Result<Vec<String>> {
        self.values(name).into_iter().map(|value| self.scalar(name, value)).collect()
    }

    pub(super) fn text(&mut self, name: &str) -> Result<Option<String>> {
        match self.texts(name)? {
            texts if texts.len() > 1 => {
                Err(Refusal::bad(format!("a {} has one {name}", self.name)))
            }
            mut texts => Ok(texts.pop()),
        }
    }

    pub(super) fn parsed<T: FromStr>(&mut self, name: &str) -> Result<Option<T>> {
        self.text(name)?.map(|text| parse(name, text.as_bytes())).transpose()
    }

    pub(super) fn bytes(&mut self, name: &str) -> Result<Option<Bytes>> {
        self.text(name)?.map(|text| from_base64(name, text.as_bytes())).transpose()
    }

    pub(super) fn all_bytes(&mut self, name: &str) -> Result<Vec<Bytes>> {
        self.texts(name)?.iter().map(|text| from_base64(name, text.as_bytes())).collect()
    }

    /// What `get` takes, which must be there.
    pub(super) fn need<T>(
        &mut self,
        name: &str,
        get: fn(&mut Self, &str) -> Result<Option<T>>,
    ) -> Result<T> {
        get(self, name)?.ok_or_else(|| Refusal::bad(format!("a {} lacks its {name}", self.name)))
    }

    /// All the members that are left, as text.
    pub(super) fn rest(&mut self) -> Result<Vec<Pair>> {
        let members = std::mem::take(&mut self.members).into_iter();
        let pair = |(name, value): (Box<str>, Node)| {
            let value = self.scalar(&name, value)?.into();
            Ok(Pair { name: name.strip_prefix('@').unwrap_or(&name).to_owned().into(), value })
        };
        members.filter(|(_, value)| !matches!(value, Node::Null)).map(pair).collect()
    }

    fn scalar(&self, name: &str, value: Node) -> Result<String> {
        match value {
            Node::Text(text) => Ok(text.into()),
            Node::Object(mut element) if element.iter().all(|(key, _)| &**key == "$") => {
                element.pop().map_or(Ok(String::new()), |(_, text)| self.scalar(name, text))
            }
            _ => Err(Refusal::bad(format!("the {name} of a {} must be text", self.name))),
        }
    }
}
