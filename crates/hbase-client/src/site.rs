//! A cluster's `hbase-site.xml`.

use std::collections::HashMap;
use std::path::Path;

use rowhouse_model::{Error, Result};
use roxmltree::{Document, Node, ParsingOptions};

/// As in Hadoop, which also ends a circle so.
const MAX_SUBSTITUTIONS: usize = 20;

/// Its properties. Without a file there are none.
#[derive(Default)]
pub(crate) struct Site(HashMap<String, String>);

impl Site {
    pub(crate) fn read(conf_dir: Option<&Path>) -> Result<Self> {
        let Some(path) = conf_dir.map(|folder| folder.join("hbase-site.xml")) else {
            return Ok(Self::default());
        };
        let text = std::fs::read_to_string(&path).map_err(|error| error.to_string());
        text.and_then(|text| Self::parse(&text)).map_err(|why| {
            Error::invalid(format!(
                "cannot use {}: {why}. Mend it, or unset HBASE_CONF_DIR",
                path.display()
            ))
        })
    }

    fn parse(text: &str) -> Result<Self, String> {
        let options = ParsingOptions { allow_dtd: true, ..ParsingOptions::default() };
        let document =
            Document::parse_with_options(text, options).map_err(|error| error.to_string())?;
        if document.descendants().any(|node| node.has_tag_name("include")) {
            return Err(
                "it includes another file, whose properties must stand in it instead".to_owned()
            );
        }
        let part = |property: Node<'_, '_>, name| {
            let inner = property.children().find(|child| child.has_tag_name(name));
            let texts = inner.map(|inner| {
                inner
                    .children()
                    .filter(Node::is_text)
                    .filter_map(|it| it.text())
                    .collect::<String>()
            });
            Some(texts.as_deref().or(property.attribute(name))?.trim().to_owned())
                .filter(|it| !it.is_empty())
        };
        let properties = document.descendants().filter(|node| node.has_tag_name("property"));
        Ok(Self(properties.filter_map(|it| part(it, "name").zip(part(it, "value"))).collect()))
    }

    /// With each `${name}` and `${env.NAME}` replaced. One that is unknown stays.
    pub(crate) fn get(&self, name: &str) -> Option<String> {
        let mut value = self.0.get(name)?.clone();
        let substituted = |value: &str| {
            let (before, rest) = value.split_once("${")?;
            let (name, after) = rest.split_once('}')?;
            let inner = match name.strip_prefix("env.") {
                Some(variable) => std::env::var(variable).ok(),
                None => self.0.get(name).cloned(),
            };
            Some([before, &inner?, after].concat())
        };
        for _ in 0..MAX_SUBSTITUTIONS {
            value = substituted(&value).unwrap_or(value);
        }
        Some(value)
    }

    pub(crate) fn is(&self, name: &str, value: &str) -> bool {
        self.get(name).is_some_and(|own| own.eq_ignore_ascii_case(value))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_is_read_as_hadoop_reads_it() {
        let site = Site::parse(
            "\u{feff}<?xml version=\"1.0\"?>\r\n<?xml-stylesheet type=\"text/xsl\" href=\"configuration.xsl\"?>
            <configuration>
              <!-- <property><name>a</name><value>old</value></property> -->
              <property><name>b</name><value>first</value></property>
              <property><value>\r\n x,<!-- y, -->${b} </value><name> a </name></property>
              <property name=\"b\" value=\"last\"/>
              <property><name>c</name><value>${c}${none}</value></property>
              <property><name>d</name><value/></property>
            </configuration>",
        );
        let site = site.unwrap();
        assert_eq!([site.get("a"), site.get("d")], [Some("x,last".to_owned()), None]);
        assert!(site.get("c").unwrap().starts_with("${c}${none}"));
        assert!(Site::parse("<configuration>").is_err());
    }
}
