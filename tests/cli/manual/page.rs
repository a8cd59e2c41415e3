//! Markdown pages, and their fenced blocks.

use std::fs;
use std::path::Path;

use super::ROOT;

pub(super) struct Page {
    /// Its path in the project.
    pub(super) name: String,
    pub(super) text: String,
}

pub(super) struct Block {
    pub(super) line: usize,
    pub(super) language: String,
    /// What follows the language, as in `not-run="needs Java"`.
    pub(super) mark: Option<(String, String)>,
    pub(super) text: String,
}

impl Page {
    pub(super) fn all() -> Vec<Self> {
        let mut pages = Vec::new();
        let mut folders = vec![Path::new(ROOT).to_owned()];
        while let Some(folder) = folders.pop() {
            for entry in fs::read_dir(folder).unwrap().map(Result::unwrap) {
                let path = entry.path();
                let own_name = entry.file_name().into_string().unwrap();
                let is_made = own_name == "target" || path.join("pyvenv.cfg").exists();
                if entry.file_type().unwrap().is_dir() && !own_name.starts_with('.') && !is_made {
                    folders.push(path);
                } else if own_name.ends_with(".md") {
                    let name = path.strip_prefix(ROOT).unwrap().display().to_string();
                    pages.push(Self { name, text: fs::read_to_string(path).unwrap() });
                }
            }
        }
        pages
    }

    /// With each `<!-- given: COMMAND -->` as a block of `sh`.
    pub(super) fn blocks(&self) -> Vec<Block> {
        let mut blocks = Vec::new();
        let mut lines = (1..).zip(self.text.lines());
        while let Some((line, start)) = lines.next() {
            let given = start.strip_prefix("<!-- given: ").and_then(|it| it.strip_suffix(" -->"));
            if let Some(command) = given {
                blocks.push(Block {
                    line,
                    language: "sh".into(),
                    mark: None,
                    text: command.into(),
                });
            } else if let Some((indent, info)) = fence(start) {
                let (language, mark) = info.split_once(' ').unwrap_or((info, ""));
                let (name, value) = mark.split_once('=').unwrap_or((mark, ""));
                let mark =
                    (!name.is_empty()).then(|| (name.into(), value.trim_matches('"').into()));
                let inside = lines.by_ref().map(|it| it.1).take_while(|it| fence(it).is_none());
                let text = inside.flat_map(|it| [it.strip_prefix(indent).unwrap_or(it), "\n"]);
                blocks.push(Block { line, language: language.into(), mark, text: text.collect() });
            }
        }
        blocks
    }

    /// The lines outside its blocks.
    pub(super) fn prose(&self) -> impl Iterator<Item = &str> {
        let mut is_inside = false;
        self.text.lines().filter(move |line| {
            is_inside ^= fence(line).is_some();
            !is_inside
        })
    }
}

/// What stands before and after the marks that open or close a block.
fn fence(line: &str) -> Option<(&str, &str)> {
    line.split_once("```").filter(|(before, _)| before.trim().is_empty())
}
