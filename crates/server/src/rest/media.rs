//! The formats of bodies, and the choice among them.

use base64::Engine;
use base64::engine::general_purpose::{STANDARD, STANDARD_NO_PAD};
use rowhouse_hbase_proto::Message;
use rowhouse_model::{Bytes, Escaped};
use serde_json::Value;

use super::tree::Tree;
use super::{Answer, Exchange, Refusal, Result, xml};
use crate::http::Response;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Format {
    Text,
    Xml,
    Json,
    Protobuf,
    Raw,
}

/// A format, and the name that the client has for it.
pub(super) type Media = (Format, &'static str);

const MEDIA: [Media; 7] = [
    (Format::Text, "text/plain"),
    (Format::Xml, "text/xml"),
    (Format::Xml, "application/xml"),
    (Format::Json, "application/json"),
    (Format::Protobuf, "application/x-protobuf"),
    (Format::Protobuf, "application/protobuf"),
    (Format::Raw, "application/octet-stream"),
];

/// A reply that is not cells, in each of its formats.
pub(super) struct Document {
    pub(super) text: String,
    pub(super) json: Value,
    /// The root's name, and its content where that is not the same as in JSON.
    pub(super) xml: (&'static str, Option<Value>),
    pub(super) protobuf: Option<Vec<u8>>,
}

impl Document {
    /// One whose XML, under `root`, has the shape of its JSON.
    pub(super) fn new(root: &'static str, text: String, json: Value, body: &impl Message) -> Self {
        Self { text, json, xml: (root, None), protobuf: Some(body.encode_to_vec()) }
    }
}

impl Exchange<'_> {
    /// What the client likes best of `offered`. If it has no liking, the first.
    pub(super) fn choose(&self, offered: &[Format]) -> Result<Media> {
        let on_offer = || {
            offered.iter().flat_map(|format| MEDIA.into_iter().filter(|media| media.0 == *format))
        };
        let mut preferences: Vec<_> = self.request.header_items("accept").map(preference).collect();
        if preferences.is_empty() {
            preferences.push(preference("*/*"));
        }
        let vagueness = |name: &str| name.matches('*').count();
        preferences.sort_by(|a, b| b.1.total_cmp(&a.1).then(vagueness(&a.0).cmp(&vagueness(&b.0))));
        let granted =
            preferences.iter().filter(|(_, quality)| *quality > 0.0).find_map(|(name, _)| {
                on_offer().find(|media| match name.strip_suffix('*') {
                    Some(kind) => kind.starts_with('*') || media.1.starts_with(kind),
                    None => media.1 == name,
                })
            });
        granted.ok_or_else(|| {
            let names: Vec<_> = on_offer().map(|media| media.1).collect();
            Refusal::new(406, format!("set Accept to one of {}", names.join(", ")))
        })
    }

    pub(super) fn reply(&self, document: Document) -> Answer {
        let offered = [Format::Text, Format::Xml, Format::Json, Format::Protobuf];
        let (format, name) =
            self.choose(&offered[..3 + usize::from(document.protobuf.is_some())])?;
        let Document { text, json, xml: (root, content), protobuf } = document;
        let body = match format {
            Format::Text => text.into_bytes(),
            Format::Json => json.to_string().into_bytes(),
            Format::Xml => xml::write(root, &content.unwrap_or(json)).into_bytes(),
            _ => protobuf.unwrap_or_default(),
        };
        Ok(Response::new(200, name, body))
    }

    pub(super) fn body_format(&self) -> Option<Format> {
        let (name, _) = preference(self.request.header("content-type")?);
        MEDIA.iter().find(|media| media.1 == name).map(|media| media.0)
    }

    /// Holds memory for what is made of a body with so many parts.
    pub(super) fn hold_parts(&self, count: usize) -> Result<()> {
        const PART_BYTES: usize = 128;
        Ok(self.context.caller.permit().hold_write(count * PART_BYTES)?)
    }

    /// The same for a [`Tree`], each of whose parts has one of these `marks`.
    fn hold_tree(&self, marks: &[u8]) -> Result<()> {
        self.hold_parts(self.body.iter().filter(|byte| marks.contains(byte)).count())
    }

    /// The body as its protobuf message. `translate` makes that of JSON, or of XML under `root`.
    pub(super) fn message<M: Message + Default>(
        &self,
        root: &str,
        translate: impl FnOnce(&mut Tree) -> Result<M>,
    ) -> Result<M> {
        match self.body_format() {
            _ if self.body.is_empty() => Ok(M::default()),
            Some(Format::Json) => {
                self.hold_tree(b"{[,")?;
                Tree::from_json(root, &self.body)?.whole(translate)
            }
            Some(Format::Xml) => {
                self.hold_tree(b"<\"'")?;
                Tree::new(root, xml::read(root, &self.body)?)?.whole(translate)
            }
            Some(Format::Protobuf) => {
                self.hold_parts(3 * rowhouse_hbase_proto::count_parts(&self.body, 2))?;
                M::decode(self.body.clone()).map_err(Refusal::bad)
            }
            _ => {
                let why = "set Content-Type to application/json, text/xml or application/x-protobuf, or for one \
                     cell's value to application/octet-stream";
                Err(Refusal::new(415, why))
            }
        }
    }
}

/// A media type in lower case, and its quality.
fn preference(item: &str) -> (String, f32) {
    let mut parts = item.split(';').map(str::trim);
    let name = parts.next().unwrap_or_default().to_ascii_lowercase();
    (name, parts.find_map(|part| part.strip_prefix("q=")?.parse().ok()).unwrap_or(1.0))
}

pub(super) fn to_base64(bytes: &[u8]) -> String {
    STANDARD.encode(bytes)
}

/// Takes both alphabets, with or without padding and line breaks.
pub(super) fn from_base64(what: &str, text: &[u8]) -> Result<Bytes> {
    let digits = text.iter().filter(|byte| !byte.is_ascii_whitespace() && **byte != b'=');
    let standard = digits.map(|&byte| match byte {
        b'-' => b'+',
        b'_' => b'/',
        _ => byte,
    });
    STANDARD_NO_PAD.decode(standard.collect::<Vec<_>>()).map(Bytes::from).map_err(|_| {
        let start = Escaped(&text[..text.len().min(60)]);
        Refusal::bad(format!("{what} is {start:?}, and must be in base64"))
    })
}
