//! PostgreSQL's text of an array.

/// The elements of an array of one dimension, such as `{1,"a b",NULL}`. `None` if it is no such array.
pub fn array_elements(text: &str) -> Option<Vec<Option<String>>> {
    let mut rest = text.trim().strip_prefix('{')?.strip_suffix('}')?.trim_start();
    let mut elements = Vec::new();
    while !rest.is_empty() {
        if let Some(quoted) = rest.strip_prefix('"') {
            let mut characters = quoted.chars();
            let mut element = String::new();
            while let Some(next) = Some(characters.next()?).filter(|&it| it != '"') {
                element.push(if next == '\\' { characters.next()? } else { next });
            }
            elements.push(Some(element));
            rest = characters.as_str().trim_start();
        } else {
            let element;
            (element, rest) = rest.split_at(rest.find(',').unwrap_or(rest.len()));
            let element = Some(element.trim())
                .filter(|it| !it.is_empty() && !it.contains(['{', '"', '\\']))?;
            elements.push((!element.eq_ignore_ascii_case("null")).then(|| element.to_owned()));
        }
        rest = if rest.is_empty() { rest } else { rest.strip_prefix(',')?.trim_start() };
    }
    Some(elements)
}
