//! Users' names and text in messages.

/// The most names that a message lists.
const MAX_LISTED: usize = 40;

/// The candidate closest to `name`, if one is close enough to be a slip of the hand.
pub fn nearest<'a>(name: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let name = name.to_lowercase();
    let length = name.chars().count();
    let distance = |candidate: &str| {
        let candidate = candidate.to_lowercase();
        let edits = strsim::osa_distance(&name, &candidate);
        let shares_a_stem = length.min(candidate.len()) >= 3
            && (candidate.starts_with(&name) || name.starts_with(&candidate));
        (edits <= length.div_ceil(3) && edits < length.max(2) || shares_a_stem).then_some(edits)
    };
    let close = candidates.into_iter().filter_map(|c| Some((distance(c)?, c)));
    close.min_by_key(|(edits, _)| *edits).map(|(_, candidate)| candidate)
}

/// Help for an unknown `name`: the nearest candidate, or else a list of the `kind`, a plural noun.
pub fn did_you_mean<'a>(
    name: &str,
    candidates: impl IntoIterator<Item = &'a str>,
    kind: &str,
) -> String {
    let candidates: Vec<&str> = candidates.into_iter().collect();
    if let Some(found) = nearest(name, candidates.iter().copied()) {
        return format!("did you mean `{found}`?");
    }
    match candidates.len() {
        0 => format!("there are no {kind}"),
        1..=MAX_LISTED => format!("the {kind} are {}", candidates.join(", ")),
        _ => format!("the {kind} include {}", candidates[..MAX_LISTED].join(", ")),
    }
}

/// `text` on one line, cut to at most `length` characters.
pub fn clipped(text: &str, length: usize) -> String {
    let line =
        text.split_whitespace().collect::<Vec<_>>().join(" ").replace(char::is_control, "\u{FFFD}");
    if line.chars().count() <= length {
        line
    } else {
        line.chars().take(length - 1).chain(['…']).collect()
    }
}
