//! The attribute maps of descriptors.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::str::FromStr;

use bytes::Bytes;

use crate::{Error, Escaped, Result};

/// Named values, which are text by convention.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct Attributes(BTreeMap<Bytes, Bytes>);

impl Attributes {
    /// The value of an attribute.
    pub fn get(&self, name: impl AsRef<[u8]>) -> Option<&[u8]> {
        self.0.get(name.as_ref()).map(|value| &value[..])
    }

    /// The value of an attribute, if it reads as a `T`.
    pub fn parsed<T: FromStr>(&self, name: &str) -> Option<T> {
        str::from_utf8(self.get(name)?).ok()?.parse().ok()
    }

    /// Whether an attribute is `true`, in any case.
    pub fn is_true(&self, name: &str) -> bool {
        self.flag(name) == Ok(Some(true))
    }

    /// Adds or replaces an attribute.
    pub fn set(&mut self, name: impl AsRef<[u8]>, value: impl AsRef<[u8]>) {
        let copy = Bytes::copy_from_slice;
        self.0.insert(copy(name.as_ref()), copy(value.as_ref()));
    }

    /// Removes an attribute, if it is there.
    pub fn remove(&mut self, name: impl AsRef<[u8]>) {
        self.0.remove(name.as_ref());
    }

    /// Every attribute, by name.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = (&Bytes, &Bytes)> {
        self.0.iter()
    }

    pub(super) fn number(&self, name: &str, range: RangeInclusive<u64>) -> Result<Option<u64>> {
        let Some(value) = self.get(name) else { return Ok(None) };
        match self.parsed(name).filter(|number| range.contains(number)) {
            Some(number) => Ok(Some(number)),
            None => Err(Error::invalid(format!(
                "{name} is {:?}, and must be a number from {} to {}",
                Escaped(value),
                range.start(),
                range.end()
            ))),
        }
    }

    /// One of `choices`, in any case.
    pub(super) fn choice<T: Copy>(&self, name: &str, choices: &[(&str, T)]) -> Result<Option<T>> {
        let Some(value) = self.get(name) else { return Ok(None) };
        match choices.iter().find(|(word, _)| word.as_bytes().eq_ignore_ascii_case(value)) {
            Some((_, choice)) => Ok(Some(*choice)),
            None => {
                let words: Vec<_> = choices.iter().map(|(word, _)| *word).collect();
                let value = Escaped(value);
                let words = words.join(", ");
                Err(Error::invalid(format!("{name} is {value:?}, and must be one of {words}")))
            }
        }
    }

    pub(super) fn flag(&self, name: &str) -> Result<Option<bool>> {
        self.choice(name, &[("true", true), ("false", false)])
    }
}

impl<K: AsRef<[u8]>, V: AsRef<[u8]>> FromIterator<(K, V)> for Attributes {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(pairs: I) -> Self {
        let mut attributes = Self::default();
        pairs.into_iter().for_each(|(name, value)| attributes.set(name, value));
        attributes
    }
}
