//! What can be told of JSON text by following only its strings and brackets.

use std::borrow::Cow;

/// The bytes that are outside strings, with their offsets.
fn outside_strings(json: &str) -> impl Iterator<Item = (usize, u8)> {
    let mut in_string = false;
    let mut escaped = false;
    json.bytes().enumerate().filter(move |&(_, byte)| {
        in_string ^= byte == b'"' && !escaped;
        escaped = in_string && byte == b'\\' && !escaped;
        !in_string
    })
}

/// Makes valid JSON of the bare `NaN` and `Infinity` that Python and DuckDB write.
pub(super) fn without_bare_floats(json: &str) -> Cow<'_, str> {
    const WORDS: [(&str, &str); 4] = [
        ("NaN", "null"),
        ("-NaN", "null"),
        ("Infinity", "\"Infinity\""),
        ("-Infinity", "\"-Infinity\""),
    ];
    if !json.contains("NaN") && !json.contains("Infinity") {
        return json.into();
    }
    let mut valid = String::new();
    let mut copied = 0;
    for (at, _) in outside_strings(json).filter(|(_, byte)| matches!(byte, b'N' | b'I' | b'-')) {
        let word = WORDS.iter().find(|(bare, _)| at >= copied && json[at..].starts_with(bare));
        if let Some((bare, standard)) = word {
            valid.extend([&json[copied..at], standard]);
            copied = at + bare.len();
        }
    }
    (valid + &json[copied..]).into()
}

/// Whether objects that are in no array nest `levels` deep.
pub(super) fn objects_nest(json: &str, levels: usize) -> bool {
    if memchr::memchr_iter(b'{', json.as_bytes()).count() < levels {
        return false;
    }
    let mut objects = 0_usize;
    let mut arrays = 0_usize;
    outside_strings(json).any(|(_, byte)| {
        match byte {
            b'[' => arrays += 1,
            b']' => arrays = arrays.saturating_sub(1),
            b'{' if arrays == 0 => objects += 1,
            b'}' if arrays == 0 => objects = objects.saturating_sub(1),
            _ => {}
        }
        objects >= levels
    })
}
