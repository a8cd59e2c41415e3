//! Keeps data from acting on a terminal.

use std::borrow::Cow;
use std::fmt::Write;

/// Control characters, and those that reorder or break the text around them.
pub fn is_active(c: char) -> bool {
    c.is_control() || matches!(c, '\u{2028}'..='\u{202E}' | '\u{2066}'..='\u{2069}')
}

/// `text` on one line, with every active character spelled out.
pub fn inert(text: &str) -> Cow<'_, str> {
    if !text.contains(is_active) {
        return text.into();
    }
    let mut safe = String::new();
    for c in text.chars() {
        let _ = match c {
            '\t' | '\n' | '\r' => write!(safe, "{}", c.escape_default()),
            '\0'..='\x7F' if is_active(c) => write!(safe, "\\x{:02X}", u32::from(c)),
            _ if is_active(c) => write!(safe, "\\u{:04X}", u32::from(c)),
            _ => safe.write_char(c),
        };
    }
    safe.into()
}

/// The same for text whose line breaks are meant.
pub fn inert_lines(text: &str) -> String {
    text.split('\n').map(inert).collect::<Vec<_>>().join("\n")
}

/// The same for compact JSON, in which only strings can hold such characters.
pub fn inert_json(json: &str) -> String {
    let spell = |c| if is_active(c) { format!("\\u{:04x}", u32::from(c)) } else { c.to_string() };
    json.chars().map(spell).collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn escapes_spell_out_what_a_terminal_would_obey() {
        let text = "é\x1B[2J\n\u{9B}\u{202E}\\";
        assert_eq!(super::inert(text), "é\\x1B[2J\\n\\u009B\\u202E\\");
    }
}
