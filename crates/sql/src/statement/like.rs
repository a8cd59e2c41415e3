//! `LIKE`, which heeds case.

#[derive(Clone, Copy, PartialEq, Eq)]
enum Piece {
    Exactly(char),
    /// `_`
    One,
    /// `%`
    Any,
    /// An escape with nothing after it, which nothing matches.
    Broken,
}

/// Takes the first piece off a pattern.
#[inline]
fn next_piece(pattern: &mut std::str::Chars<'_>, escape: Option<char>) -> Option<Piece> {
    Some(match pattern.next()? {
        c if Some(c) == escape => pattern.next().map_or(Piece::Broken, Piece::Exactly),
        '%' => Piece::Any,
        '_' => Piece::One,
        c => Piece::Exactly(c),
    })
}

/// After a mismatch only the latest `%` takes one more character, which is enough, so the time is
/// at most the product of the lengths.
pub(crate) fn matches(text: &str, pattern: &str, escape: Option<char>) -> bool {
    let mut text = text.chars();
    let mut pattern = pattern.chars();
    let mut latest_any = None;
    loop {
        let fits = match next_piece(&mut pattern, escape) {
            Some(Piece::Any) if pattern.as_str().is_empty() => return true,
            Some(Piece::Any) => {
                latest_any = Some((text.clone(), pattern.clone()));
                true
            }
            Some(Piece::One) => text.next().is_some(),
            Some(Piece::Exactly(c)) => text.next() == Some(c),
            Some(Piece::Broken) => return false,
            None if text.as_str().is_empty() => return true,
            None => false,
        };
        if !fits {
            let Some((from, rest)) = &mut latest_any else { return false };
            if from.next().is_none() {
                return false;
            }
            text = from.clone();
            pattern = rest.clone();
        }
    }
}

/// What every match starts with and ends with, and whether that is the whole pattern.
pub(crate) fn fixed_ends(pattern: &str, escape: Option<char>) -> (String, String, bool) {
    let mut rest = pattern.chars();
    let pieces: Vec<Piece> = std::iter::from_fn(|| next_piece(&mut rest, escape)).collect();
    let exact = |piece: &Piece| if let Piece::Exactly(c) = piece { Some(*c) } else { None };
    let open = pieces.iter().rposition(|piece| exact(piece).is_none());
    let suffix = pieces[open.map_or(0, |last| last + 1)..].iter().filter_map(exact).collect();
    (pieces.iter().map_while(exact).collect(), suffix, open.is_none())
}
