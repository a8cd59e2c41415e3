//! A body in JSON or XML, taken apart member by member.
//!
//! XML's attributes and children are both members, and an element's text is the member `$`. So
//! numbers may be text, and one value stands for a list of one.

use std::str::FromStr;

use rowhouse_hbase_proto::proto::Pair;
use rowhouse_model::Bytes;
use serde_json::{Map, Value};

use super::media::from_base64;
use super::{Refusal, Result, parse};

pub(super) struct Tree {
    name: String,
    members: Map<String, Value>,
}

impl Tree {
    pub(super) fn from_json(name: &str, json: &[u8]) -> Result<Self> {
        let not_json = |error| Refusal::bad(format!("the {name} is not JSON: {error}"));
        Self::new(name, serde_json::from_slice(json).map_err(not_json)?)
    }

    pub(super) fn new(name: &str, value: Value) -> Result<Self> {
        let members = match value {
            Value::Object(members) => members,
            Value::Array(_) => return Err(Refusal::bad(format!("a {name} cannot be a list"))),
            text => Map::from_iter([("$".to_owned(), text)]),
        };
        Ok(Self { name: name.to_owned(), members })
    }

    /// Older clients write `@` before what is an attribute in XML.
    pub(super) fn values(&mut self, name: &str) -> Vec<Value> {
        match self.members.remove(name).or_else(|| self.members.remove(&format!("@{name}"))) {
            None | Some(Value::Null) => Vec::new(),
            Some(Value::Array(values)) => values,
            Some(value) => vec![value],
        }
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
        match self.members.iter().find(|(_, value)| !value.is_null()) {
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
        let pair = |(name, value): (String, Value)| {
            let value = self.scalar(&name, value)?.into();
            Ok(Pair { name: name.strip_prefix('@').unwrap_or(&name).to_owned().into(), value })
        };
        let members = self.members.clone().into_iter().filter(|(_, value)| !value.is_null());
        let pairs = members.map(pair).collect();
        self.members.clear();
        pairs
    }

    fn scalar(&self, name: &str, value: Value) -> Result<String> {
        match value {
            Value::String(text) => Ok(text),
            Value::Number(_) | Value::Bool(_) => Ok(value.to_string()),
            Value::Object(mut element) if element.keys().all(|key| key == "$") => {
                element.remove("$").map_or(Ok(String::new()), |text| self.scalar(name, text))
            }
            _ => Err(Refusal::bad(format!("the {name} of a {} must be text", self.name))),
        }
    }
}
