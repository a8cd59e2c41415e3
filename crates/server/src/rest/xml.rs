//! XML to and from the shape of JSON: an attribute is a member with a plain value, children are
//! members with objects, and an element's text is the member `$`.

use std::error::Error;
use std::fmt::Write;

use quick_xml::escape::resolve_xml_entity;
use quick_xml::events::{BytesStart, Event};
use quick_xml::{Reader, XmlVersion};
use serde_json::Value;

use super::node::{Members, Node};

use super::{Refusal, Result};

pub(super) const DECLARATION: &str = r#"<?xml version="1.0" encoding="UTF-8" standalone="yes"?>"#;
const MAX_DEPTH: usize = 16;

type Fallible<T> = std::result::Result<T, Box<dyn Error>>;

/// The content of the root, which must have that name.
pub(super) fn read(root: &str, body: &[u8]) -> Result<Node> {
    let mut reader = Reader::from_reader(body);
    reader.config_mut().expand_empty_elements = true;
    let mut document = || -> Fallible<Node> {
        loop {
            match reader.read_event()? {
                Event::Start(start) if start.local_name().as_ref() == root => {
                    return element(&mut reader, &start, MAX_DEPTH);
                }
                Event::Start(_) | Event::Eof => return Err(format!("expected <{root}>").into()),
                Event::DocType(_) => return Err("a DOCTYPE is not allowed".into()),
                _ => {}
            }
        }
    };
    document().map_err(|error| {
        Refusal::bad(format!("the XML is wrong near byte {}: {error}", reader.buffer_position()))
    })
}

fn element(reader: &mut Reader<&[u8]>, start: &BytesStart<'_>, depth: usize) -> Fallible<Node> {
    let mut members = Members::new();
    let mut text = String::new();
    for attribute in start.attributes() {
        let attribute = attribute?;
        if attribute.key.as_namespace_binding().is_none() {
            let value = attribute.normalized_value(XmlVersion::Explicit1_0)?;
            members.push((attribute.key.as_ref().into(), Node::Text(value.into())));
        }
    }
    loop {
        match reader.read_event()? {
            Event::Start(child) => {
                let value =
                    element(reader, &child, depth.checked_sub(1).ok_or("it nests too deep")?)?;
                members.push((child.local_name().as_ref().into(), value));
            }
            Event::Text(piece) => text += &piece.xml10_content(),
            Event::CData(piece) => text += &piece.xml10_content(),
            Event::GeneralRef(name) => match name.resolve_char_ref()? {
                Some(character) => text.push(character),
                None => text += resolve_xml_entity(&name).ok_or("an entity is unknown")?,
            },
            Event::End(_) => break,
            Event::Eof => return Err("an element is not closed".into()),
            _ => {}
        }
    }
    if !text.trim().is_empty() {
        members.push(("$".into(), Node::Text(text.into())));
    }
    Ok(Node::object(members))
}

pub(super) fn write(root: &str, content: &Value) -> String {
    let mut out = DECLARATION.to_owned();
    write_element(&mut out, root, content);
    out
}

fn write_element(out: &mut String, name: &str, content: &Value) {
    if let Value::Array(siblings) = content {
        return siblings.iter().for_each(|sibling| write_element(out, name, sibling));
    }
    let members = || content.as_object().into_iter().flatten();
    let is_child = |value: &Value| value.is_array() || value.is_object();
    let _ = write!(out, "<{name}");
    let mut inside = escaped(content);
    for (name, value) in members().filter(|(_, value)| !value.is_null()) {
        match is_child(value) {
            true => write_element(&mut inside, name, value),
            false => drop(write!(out, " {}=\"{}\"", attribute_name(name), escaped(value))),
        }
    }
    let _ = if inside.is_empty() { write!(out, "/>") } else { write!(out, ">{inside}</{name}>") };
}

/// A descriptor's attributes may have any name, and XML's may not.
fn attribute_name(name: &str) -> String {
    let spell = |(at, c): (usize, char)| match c {
        'a'..='z' | 'A'..='Z' | '_' => c.to_string(),
        '0'..='9' | '.' | '-' if at > 0 => c.to_string(),
        _ => format!("_x{:04X}_", u32::from(c)),
    };
    if name.is_empty() { "_".to_owned() } else { name.char_indices().map(spell).collect() }
}

fn escaped(value: &Value) -> String {
    let spell = |c| match c {
        '<' | '>' | '&' | '"' | '\t' | '\n' | '\r' => format!("&#{};", u32::from(c)),
        '\0'..' ' | '\u{FFFE}' | '\u{FFFF}' => char::REPLACEMENT_CHARACTER.to_string(),
        _ => c.to_string(),
    };
    match value {
        Value::String(text) => text.chars().map(spell).collect(),
        Value::Number(_) | Value::Bool(_) => value.to_string(),
        _ => String::new(),
    }
}
