//! Cuts keys into pieces.
//!
//! Each way to read some bytes has a cost, which is the lower the less chance could explain them. The
//! cheapest reading of the whole wins. Keys of one length are a [`Grid`] of bytes. Others are a grid from
//! their start, a piece of varying length, and then a separator and the rest, or a grid from their end.

mod grid;
mod numbers;
mod piece;

use std::collections::HashMap;

use grid::Grid;
pub(crate) use grid::looks_random;
pub(crate) use numbers::{Epoch, is_usual_double};
pub(crate) use piece::Piece;

/// The signs that programs put between parts, the surest first.
const SEPARATORS: &[u8] = b"\0\x01\x02\x03\x1f\t|#~^;,$!*_:-/+";
/// The grids are no wider, and the search looks at no more keys.
const WIDEST: usize = 160;
const MOST_KEYS: usize = 4000;

#[derive(Clone, Default)]
struct Reading {
    cost: f64,
    pieces: Vec<Piece>,
}

impl Reading {
    fn of(cost: f64, piece: Piece) -> Self {
        Self { cost, pieces: vec![piece] }
    }

    fn then(&self, more: &Self) -> Self {
        Self { cost: self.cost + more.cost, pieces: [&self.pieces[..], &more.pieces].concat() }
    }

    fn keep_cheaper(best: &mut Option<Self>, first: &Self, second: &Self) {
        if best.as_ref().is_none_or(|best| first.cost + second.cost < best.cost) {
            *best = Some(first.then(second));
        }
    }
}

struct Search {
    now: i64,
    /// The sign that every key has, and that text therefore should not hold.
    separator: Option<u8>,
    /// By the lengths of what is left of the keys.
    known: HashMap<Vec<usize>, Reading>,
}

/// No two separators or literals follow each other in the result.
pub(crate) fn cut(keys: &[&[u8]], now: i64) -> Vec<Piece> {
    let mut pieces = Vec::<Piece>::new();
    let keys = Vec::from_iter(keys.iter().copied().step_by(keys.len().div_ceil(MOST_KEYS).max(1)));
    let mut search = Search { now, separator: separator(&keys), known: HashMap::new() };
    for piece in search.read(&keys).pieces {
        if !pieces.last_mut().is_some_and(|last| last.absorb(&piece)) {
            pieces.push(piece);
        }
    }
    pieces
}

/// The sign in `user_17` is no separator if the keys have another.
fn separator(keys: &[&[u8]]) -> Option<u8> {
    let follows_text = |key: &[u8], sign| {
        key.windows(2).any(|pair| pair[0].is_ascii_alphanumeric() && pair[1] == sign)
    };
    let mut signs =
        SEPARATORS.iter().copied().filter(|&sign| keys.iter().all(|key| follows_text(key, sign)));
    let first = signs.next()?;
    let word_before = |key: &'_ [u8]| {
        let before = key.split(|&byte| byte == first).next().unwrap_or_default();
        before.rsplit(|byte| !byte.is_ascii_alphabetic()).next().unwrap_or_default().to_vec()
    };
    let word = word_before(keys[0]);
    let is_within = b"_:-".contains(&first)
        && !word.is_empty()
        && keys.iter().all(|key| word_before(key) == word);
    let is_single = keys.iter().all(|key| key.iter().filter(|&&byte| byte == first).count() == 1);
    signs.next().filter(|_| is_within && is_single).or(Some(first))
}

impl Search {
    fn read(&mut self, keys: &[&[u8]]) -> Reading {
        let lengths = Vec::from_iter(keys.iter().map(|key| key.len()));
        if let Some(known) = self.known.get(&lengths) {
            return known.clone();
        }
        let shortest = lengths.iter().copied().min().unwrap_or(0);
        let width = shortest.min(WIDEST);
        let heads = Grid::new(keys.iter().map(|key| &key[..width]).collect(), self, false).heads();
        let best = match heads.whole.filter(|_| lengths.iter().all(|&length| length == width)) {
            Some(whole) => whole,
            None => {
                let tails = Grid::new(
                    keys.iter().map(|key| &key[key.len() - width..]).collect(),
                    self,
                    true,
                )
                .tails();
                let mut best = None;
                for (start, head) in &heads.ending_sharply {
                    let rests = Vec::from_iter(keys.iter().map(|key| &key[*start..]));
                    for (length, tail) in
                        tails.iter().filter(|(length, _)| start + length <= shortest)
                    {
                        let middles =
                            Vec::from_iter(rests.iter().map(|rest| &rest[..rest.len() - length]));
                        let middle = self.varying(&middles);
                        if *length == 0
                            || middle.pieces[0].is_text && !middle.pieces[0].is_optional()
                        {
                            Reading::keep_cheaper(&mut best, &head.then(&middle), tail);
                        }
                    }
                    for (token, rest) in SEPARATORS
                        .iter()
                        .filter_map(|&sign| self.up_to(sign, &rests))
                        .collect::<Vec<_>>()
                    {
                        Reading::keep_cheaper(&mut best, &head.then(&token), &self.read(&rest));
                    }
                }
                best.expect("there is always the empty head and the empty tail")
            }
        };
        self.known.insert(lengths, best.clone());
        best
    }

    /// Text of varying length with the sign after it, and what follows that.
    fn up_to<'a>(&self, sign: u8, keys: &[&'a [u8]]) -> Option<(Reading, Vec<&'a [u8]>)> {
        let split = |key: &&'a [u8]| {
            key.iter().position(|&byte| byte == sign).map(|at| (&key[..at], &key[at + 1..]))
        };
        let (tokens, rests): (Vec<_>, Vec<_>) =
            keys.iter().map(split).collect::<Option<Vec<_>>>()?.into_iter().unzip();
        let token = Some(&tokens)
            .filter(|all| all.iter().any(|it| it.len() != all[0].len()))
            .map(|all| self.varying(all));
        let separator = Reading::of(grid::SEPARATOR, Piece::separator(sign));
        Some((token.filter(|it| it.pieces[0].is_text)?.then(&separator), rests))
    }

    fn varying(&self, tokens: &[&[u8]]) -> Reading {
        let present = || tokens.iter().copied().filter(|token| !token.is_empty());
        let is_integer = |token: &[u8]| {
            str::from_utf8(token)
                .is_ok_and(|it| it.parse::<i64>().is_ok_and(|n| n.to_string() == it))
        };
        let mut reading = if !present().all(is_text) {
            let mean =
                tokens.iter().map(|token| token.len()).sum::<usize>() as f64 / tokens.len() as f64;
            Reading::of(4.0 + mean, Piece::bytes(None))
        } else if present().all(is_integer) {
            Reading::of(2.0, Piece::integer())
        } else if present().all(|token| is_integer(&Vec::from_iter(token.iter().rev().copied()))) {
            Reading::of(2.0, Piece::reversed_integer())
        } else {
            Reading::of(self.cost_of_text(tokens), Piece::text(None))
        };
        if tokens.iter().any(|token| token.is_empty()) {
            reading.pieces[0].make_optional();
            reading.cost += 2.0;
        }
        reading
    }

    /// Text costs more for each separator that all of it has, and if one starts or ends it.
    fn cost_of_text(&self, tokens: &[&[u8]]) -> f64 {
        let count =
            |token: &&[u8]| token.iter().filter(|&&byte| Some(byte) == self.separator).count();
        let is_sign = |end: fn(&[u8]) -> Option<&u8>| {
            end(tokens[0]).is_some_and(|sign| {
                *sign != b'/'
                    && SEPARATORS.contains(sign)
                    && tokens.iter().all(|it| end(it) == Some(sign))
            })
        };
        let signs = tokens.iter().map(count).min().unwrap_or(0)
            + usize::from(is_sign(<[u8]>::first))
            + usize::from(is_sign(<[u8]>::last));
        grid::TEXT + 3.5 * signs as f64
    }
}

fn is_text(bytes: &[u8]) -> bool {
    str::from_utf8(bytes).is_ok_and(|text| !text.contains(char::is_control))
}
