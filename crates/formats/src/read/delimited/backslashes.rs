//! Tells a database's dump from tab-separated text whose backslashes are plain.
//!
//! The whole file counts, since the first missing value may come late.

use memchr::memchr;

/// What the backslashes of a file show.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Backslashes {
    any: bool,
    /// One stands where no database writes it.
    any_invalid: bool,
    /// A field is `\N`.
    any_null: bool,
    /// Such as `C:\\dir`, and PostgreSQL's bytes.
    any_doubled: bool,
    /// Such as `C:\new` and `\\nas\backup`.
    any_path: bool,
    /// A field starts with the likes of `C:\new`, which outweighs a `\N`.
    any_drive: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Verdict {
    Plain,
    /// There are paths, though each of their backslashes could start an escape.
    LikelyPlain,
    /// Only the likes of `a\nb`, which a path may be too.
    Open,
    Escaped,
}

impl Backslashes {
    /// `lines` are whole. Returns whether more of them could change the verdict.
    pub(crate) fn observe(&mut self, lines: &[u8]) -> bool {
        let mut from = 0;
        while let Some(found) = lines.get(from..).and_then(|rest| memchr(b'\\', rest)) {
            let (before, after) = lines.split_at(from + found);
            self.observe_one(before, &after[1..]);
            from += found + 2;
        }
        !self.any_invalid
    }

    fn observe_one(&mut self, before: &[u8], after: &[u8]) {
        let is_edge = |byte: &u8| matches!(byte, b'\t' | b'\n' | b'\r');
        let starts_field = before.last().is_none_or(is_edge);
        let is_field = starts_field && after.get(1).is_none_or(is_edge);
        let follows_drive = before.strip_suffix(b":").and_then(<[u8]>::split_last).is_some_and(
            |(drive, earlier)| {
                drive.is_ascii_alphabetic()
                    && !earlier.last().is_some_and(u8::is_ascii_alphanumeric)
            },
        );
        let up_to_edge = || after[1..].split(is_edge).next().unwrap_or_default();
        self.any = true;
        match after {
            [b'N', ..] if is_field => self.any_null = true,
            [b'.', ..] if is_field && before.ends_with(b"\n") => {}
            [b'\\', ..] if starts_field => {
                let field = up_to_edge();
                let is_bytea =
                    matches!(field, [b'x', hex @ ..] if hex.iter().all(u8::is_ascii_hexdigit));
                self.any_doubled |= is_bytea;
                let mut steps = field.split(|byte| *byte == b'\\');
                let mut has_step = || steps.next().is_some_and(|step| !step.is_empty());
                self.any_path |= has_step() && has_step();
            }
            // `COPY` never quotes, and `query` quotes such a value.
            [b'\\', ..] => self.any_doubled |= follows_drive && !up_to_edge().ends_with(b"\""),
            [b'n' | b'r' | b't' | b'b' | b'f' | b'v' | b'0' | b'\t' | b'\n', ..] => {
                self.any_path |= follows_drive;
                self.any_drive |= follows_drive && before.iter().nth_back(2).is_none_or(is_edge);
            }
            _ => self.any_invalid = true,
        }
    }

    pub(super) fn verdict(self) -> Verdict {
        match self {
            Self { any: false, .. } | Self { any_invalid: true, .. } => Verdict::Plain,
            Self { any_null: true, any_drive: false, .. } => Verdict::Escaped,
            Self { any_path: true, .. } => Verdict::LikelyPlain,
            Self { any_doubled: true, .. } => Verdict::Escaped,
            _ => Verdict::Open,
        }
    }
}
