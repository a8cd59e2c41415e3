//! Shows the line of a design or query that is at fault:
//!
//! ```text
//!   ╭─ calls.toml:2:8
//! 2 │ key = "caler, time"
//!   ·        ─────
//! ```

use std::ops::Range;

use rowhouse_formats::terminal::inert;
use unicode_width::UnicodeWidthStr;

/// Of a long line, only this much of the fault and of each side is shown.
const SHOWN_BYTES: usize = 60;

/// `name` is that of the file, if the text is from one.
pub(super) fn underline(name: Option<&str>, text: &str, span: &Range<usize>) -> String {
    let start = text.floor_char_boundary(span.start);
    let line_start = text[..start].rfind('\n').map_or(0, |at| at + 1);
    let line_end = text[start..].find(['\r', '\n']).map_or(text.len(), |at| start + at);
    let end = text.ceil_char_boundary(span.end.clamp(start, line_end).min(start + SHOWN_BYTES));
    let first = text.floor_char_boundary(start.saturating_sub(SHOWN_BYTES).max(line_start));
    let last = text.ceil_char_boundary(line_end.min(end + SHOWN_BYTES));

    let shown = |range: Range<usize>| inert(&text[range].replace('\t', " ")).into_owned();
    let cut = |is_cut| if is_cut { "…" } else { "" };
    let before = cut(first > line_start).to_owned() + &shown(first..start);
    let fault = shown(start..end);
    let after = shown(end..last) + cut(last < line_end);

    let line = (1 + text[..start].matches('\n').count()).to_string();
    let margin = " ".repeat(line.len());
    let column = 1 + text[line_start..start].chars().count();
    let place = name.map(|name| format!("{margin} ╭─ {}:{line}:{column}\n", inert(name)));
    let marks = " ".repeat(before.width()) + &"─".repeat(fault.width().max(1));
    format!("{}{line} │ {before}{fault}{after}\n{margin} · {marks}\n", place.unwrap_or_default())
}

#[cfg(test)]
mod tests {
    use super::underline;

    #[test]
    fn the_marks_stand_under_wide_and_escaped_characters() {
        let expected = "  ╭─ f:2:4\n2 │ 東\\x1B 京x\n  ·        ──\n";
        assert_eq!(underline(Some("f"), "a\r\n東\x1B\t京x\r\nb", &(8..11)), expected);
    }

    #[test]
    fn any_span_can_be_shown() {
        assert_eq!(underline(None, "ab", &(9..12)), "1 │ ab\n  ·   ─\n");
        let long = underline(None, &"é".repeat(5000), &(4001..9000));
        assert!(long.starts_with("1 │ …é") && long.contains("é…\n") && long.len() < 400, "{long}");
    }
}
