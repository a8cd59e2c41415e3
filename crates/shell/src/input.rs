//! Gathers lines into what is run at once.

use std::collections::VecDeque;
use std::io::{self, BufRead};
use std::path::PathBuf;

use rowhouse_sql::{Kind, Statement};
use rustyline::error::ReadlineError;
use rustyline::history::FileHistory;
use rustyline::{CompletionType, Config, Editor};

use crate::completion::Completion;
use crate::{Source, commands, ruby};

pub(crate) enum Entry {
    Ruby(Vec<u8>),
    Sql(String),
    /// With what it lacks.
    Unfinished(&'static str),
}

pub(crate) struct Input {
    lines: Lines,
    /// Lines that were pasted, or were read to see whether they belonged to the last entry.
    ahead: VecDeque<Vec<u8>>,
    lines_taken: usize,
}

enum Lines {
    Terminal(Box<Editor<Completion, FileHistory>>, Option<PathBuf>),
    Pipe,
    Script(io::Cursor<Vec<u8>>),
}

impl Input {
    pub(crate) fn new(source: Source, completion: Completion) -> io::Result<Self> {
        let lines = match source {
            Source::Pipe => Lines::Pipe,
            Source::Script(script) => Lines::Script(io::Cursor::new(script)),
            Source::Terminal(history) => {
                let config =
                    Config::builder().completion_type(CompletionType::List).max_history_size(1000);
                let config = config.map_err(io::Error::other)?.build();
                let mut editor = Editor::with_config(config).map_err(io::Error::other)?;
                editor.set_helper(Some(completion));
                // There is none at first, and the shell does without one that cannot be read.
                history.iter().for_each(|file| drop(editor.load_history(file)));
                Lines::Terminal(editor.into(), history)
            }
        };
        Ok(Self { lines, ahead: VecDeque::new(), lines_taken: 0 })
    }

    pub(crate) fn is_terminal(&self) -> bool {
        matches!(self.lines, Lines::Terminal(..))
    }

    pub(crate) fn is_script(&self) -> bool {
        matches!(self.lines, Lines::Script(_))
    }

    pub(crate) fn width(&mut self) -> Option<usize> {
        let Lines::Terminal(editor, _) = &mut self.lines else { return None };
        editor.dimensions().map(|(columns, _)| columns.into())
    }

    /// With the number of its first line. Ctrl-C is an error of the kind `Interrupted`.
    pub(crate) fn entry(&mut self) -> io::Result<Option<(usize, Entry)>> {
        let Some(mut text) = self.line(Some('>'))? else { return Ok(None) };
        if text.starts_with("\u{FEFF}".as_bytes()) {
            text.drain(..3);
        }
        if text.trim_ascii_end() == b"__END__" {
            return Ok(None);
        }
        let number = self.lines_taken;
        let is_sql = is_sql(&text);
        let mut nesting = ruby::Nesting::default();
        if is_sql && !self.rest_of_sql(&mut text)? {
            let why = "the DELETE was not run: end it with a semicolon";
            return Ok(Some((number, Entry::Unfinished(why))));
        }
        while !is_sql && !nesting.is_complete(&text) {
            let Some(line) = self.line(Some('*'))? else {
                let why = "the input ends within this command: close its quote, bracket or `end`";
                return Ok(Some((number, Entry::Unfinished(why))));
            };
            text.extend(line);
        }
        let lossy = String::from_utf8_lossy(&text);
        if let Lines::Terminal(editor, history) = &mut self.lines {
            drop(editor.add_history_entry(lossy.trim_end()));
            history.iter().for_each(|file| drop(editor.append_history(file)));
        }
        Ok(Some((number, if is_sql { Entry::Sql(lossy.into_owned()) } else { Entry::Ruby(text) })))
    }

    /// A statement ends at a semicolon, or where the next command starts. At a terminal, which
    /// cannot look ahead, it also ends as soon as it is whole, unless it is a `DELETE` or an `UPDATE`: that may
    /// still lack its `WHERE`. Says whether it may be run.
    fn rest_of_sql(&mut self, text: &mut Vec<u8>) -> io::Result<bool> {
        loop {
            let so_far = String::from_utf8_lossy(text);
            let count = |more: &str| Statement::split(&format!("{so_far}{more}")).len();
            let is_ended = count("x") > count("");
            let in_quotes = count(";x") == count("");
            let whole = Statement::split(&so_far).last().and_then(|it| Statement::parse(it).ok());
            let deletes = whole.as_ref().is_some_and(|it| {
                matches!(it.kind(), Kind::Delete | Kind::Update) && !it.is_explain()
            });
            let is_typed = self.is_terminal() && self.ahead.is_empty();
            if is_ended || (is_typed && whole.is_some() && !deletes) {
                return Ok(true);
            }
            let may_run = !(deletes && self.is_terminal());
            match self.line(Some('*'))? {
                None => return Ok(may_run),
                Some(line) if in_quotes => text.extend(line),
                Some(line) if line.trim_ascii().starts_with(b"#") => text.push(b'\n'),
                Some(line) if is_typed && line.trim_ascii().is_empty() => return Ok(may_run),
                Some(line) if starts_anew(&line, whole.is_some()) => {
                    self.put_back(line);
                    return Ok(may_run);
                }
                Some(line) => text.extend(line),
            }
        }
    }

    /// The reply to a question of yes or no. A script's next line is that if it looks like one.
    pub(crate) fn answer(&mut self) -> io::Result<Option<bool>> {
        let meaning = |line: &[u8]| match &line.trim_ascii().to_ascii_lowercase()[..] {
            b"y" | b"yes" => Some(true),
            b"n" | b"no" => Some(false),
            _ => None,
        };
        match self.line(None)? {
            Some(line) if self.is_terminal() || meaning(&line).is_some() => {
                return Ok(meaning(&line).or(Some(false)));
            }
            Some(line) => self.put_back(line),
            None => {}
        }
        let typed = if self.is_script() { read_line(&mut io::stdin().lock())? } else { None };
        Ok(typed.and_then(|line| meaning(&line)))
    }

    fn put_back(&mut self, line: Vec<u8>) {
        self.ahead.push_front(line);
        self.lines_taken -= 1;
    }

    /// With its line end. `mark` ends the prompt, if there is to be one.
    fn line(&mut self, mark: Option<char>) -> io::Result<Option<Vec<u8>>> {
        let line = match &mut self.lines {
            _ if !self.ahead.is_empty() => self.ahead.pop_front(),
            Lines::Pipe => read_line(&mut io::stdin().lock())?,
            Lines::Script(script) => read_line(script)?,
            Lines::Terminal(editor, _) => {
                let number = self.lines_taken + 1;
                let prompt =
                    mark.map(|mark| format!("rowhouse:{number:03}{mark} ")).unwrap_or_default();
                match editor.readline(&prompt) {
                    // What is pasted comes whole, and is then taken a line at a time.
                    Ok(typed) => {
                        self.ahead
                            .extend(typed.split('\n').map(|line| format!("{line}\n").into_bytes()));
                        self.ahead.pop_front()
                    }
                    Err(ReadlineError::Eof) => None,
                    Err(ReadlineError::Interrupted) => {
                        return Err(io::ErrorKind::Interrupted.into());
                    }
                    Err(error) => return Err(io::Error::other(error)),
                }
            }
        };
        self.lines_taken += 1;
        Ok(line)
    }
}

fn read_line(input: &mut impl BufRead) -> io::Result<Option<Vec<u8>>> {
    let mut line = Vec::new();
    if input.read_until(b'\n', &mut line)? > 0 && !line.ends_with(b"\n") {
        line.push(b'\n');
    }
    Ok(Some(line).filter(|line| !line.is_empty()))
}

/// The first word, and what follows it after any space.
fn first_word(line: &str) -> (&str, &str) {
    let line = line.trim_start();
    let (word, rest) =
        line.split_at(line.find(|c: char| !c.is_alphanumeric() && c != '_').unwrap_or(line.len()));
    (word, rest.trim_start())
}

/// Also true of SQL that is then refused by name.
fn is_sql(line: &[u8]) -> bool {
    let line = String::from_utf8_lossy(line).to_lowercase();
    let (first, rest) = first_word(&line);
    let (second, after) = first_word(rest);
    match first {
        "select" | "insert" | "upsert" | "explain" | "update" | "with" => {
            !rest.starts_with(['=', '.'])
        }
        "delete" => second == "from" && !after.starts_with(','),
        "create" | "drop" | "alter" | "truncate" => {
            matches!(second, "table" | "index") && !first_word(after).0.is_empty()
        }
        _ => false,
    }
}

/// Whether a line cannot be part of the statement before it, which may be `whole` or not.
fn starts_anew(line: &[u8], after_whole: bool) -> bool {
    let text = String::from_utf8_lossy(line);
    let (word, rest) = first_word(&text);
    let is_command = commands::find(word).is_some();
    let is_surely_ruby = (is_command && rest.starts_with(['\'', '"'])) || word == "exit";
    is_surely_ruby
        || (after_whole
            && (is_command || is_sql(line) || (!word.is_empty() && rest.starts_with(['=', '.']))))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn input(script: &str) -> Input {
        let lines = Lines::Script(io::Cursor::new(script.into()));
        Input { lines, ahead: VecDeque::new(), lines_taken: 0 }
    }

    fn entries(mut input: Input) -> Vec<String> {
        let describe = |(line, entry)| match entry {
            Entry::Ruby(text) => format!("{line} ruby {}", String::from_utf8(text).unwrap()),
            Entry::Sql(text) => format!("{line} sql {text}"),
            Entry::Unfinished(_) => format!("{line} unfinished"),
        };
        std::iter::from_fn(|| input.entry().unwrap()).map(describe).collect()
    }

    #[test]
    fn sql_ends_at_a_semicolon_or_the_next_command() {
        let script = "SELECT a\nFROM t\nscan 't'\nSELECT ';\nlist' FROM t;\nlist";
        let sql = "4 sql SELECT ';\nlist' FROM t;\n";
        let expected = ["1 sql SELECT a\nFROM t\n", "3 ruby scan 't'\n", sql, "6 ruby list\n"];
        assert_eq!(entries(input(script)), expected);
    }

    #[test]
    fn ruby_that_starts_with_a_word_of_sql_is_ruby() {
        let ruby = ["delete 't', 'r', 'f:q'", "delete from, 'r'", "select = 1", "drop table"];
        assert_eq!(ruby.map(|line| is_sql(line.as_bytes())), [false; 4]);
        assert!(is_sql(b" Delete FROM t") && is_sql(b"drop table t"));
    }

    #[test]
    fn a_script_runs_from_its_byte_order_mark_to_its_end() {
        assert_eq!(entries(input("\u{FEFF}list\n__END__\ndrop 't'\n")), ["1 ruby list\n"]);
        assert_eq!(entries(input("list\nscan 't', {\n")), ["1 ruby list\n", "2 unfinished"]);
    }

    #[test]
    fn an_answer_is_no_entry() {
        let mut input = input(" Y\nlist\n");
        assert_eq!(input.answer().unwrap(), Some(true));
        assert_eq!(entries(input), ["2 ruby list\n"]);
    }
}
