//! Keys of one length, as columns of bytes.

use std::ops::Range;

use super::{Piece, Reading, SEPARATORS, Search, is_text, numbers};

pub(super) const SEPARATOR: f64 = 0.5;
pub(super) const TEXT: f64 = 2.5;
const NUMBER: f64 = 2.0;

pub(super) struct Grid<'a> {
    rows: Vec<&'a [u8]>,
    columns: Vec<Column>,
    search: &'a Search,
    follows_text: bool,
}

/// The bytes that occur in one place.
#[derive(Clone, Copy)]
struct Column {
    low: u8,
    high: u8,
    distinct: usize,
    is_hex: bool,
}

pub(super) struct Heads {
    pub whole: Option<Reading>,
    /// By their width, those after which a piece of varying length can be seen to start.
    pub ending_sharply: Vec<(usize, Reading)>,
}

impl Column {
    fn of(bytes: impl Iterator<Item = u8>) -> Self {
        let mut seen = [false; 256];
        bytes.for_each(|byte| seen[usize::from(byte)] = true);
        let seen = Vec::from_iter((0..=u8::MAX).filter(|&byte| seen[usize::from(byte)]));
        let is_hex = seen.iter().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'));
        Self { low: seen[0], high: seen[seen.len() - 1], distinct: seen.len(), is_hex }
    }

    fn is_digit(&self) -> bool {
        self.low >= b'0' && self.high <= b'9'
    }
}

/// Whether the bytes in this place of the keys vary as those of a digest do, in hex or raw.
pub(crate) fn looks_random(keys: &[&[u8]], at: usize, is_hex: bool) -> bool {
    let Some(bytes) = keys.iter().map(|key| key.get(at).copied()).collect::<Option<Vec<_>>>()
    else {
        return false;
    };
    let Column { low, high, distinct, is_hex: has_hex } = Column::of(bytes.into_iter());
    if is_hex {
        has_hex && distinct >= 6 && low <= b'9' && high >= b'a'
    } else {
        distinct >= 6 && low < 0x60 && high > 0xA0
    }
}

/// How many places of a number vary less than one before them, where a later one varies again; and whether
/// its last does. Its low digits vary at least as much as its high ones, unless it is round.
fn dips(distinct: impl Iterator<Item = usize>, plenty: usize) -> (usize, bool) {
    let (mut most, mut dips, mut is_low) = (1, 0, false);
    for count in distinct {
        let was_low = std::mem::replace(&mut is_low, count < most.min(plenty));
        dips += usize::from(was_low && !is_low);
        most = most.max(count);
    }
    (dips, is_low)
}

impl<'a> Grid<'a> {
    pub(super) fn new(rows: Vec<&'a [u8]>, search: &'a Search, follows_text: bool) -> Self {
        let width = rows.first().map_or(0, |row| row.len());
        let columns = (0..width).map(|at| Column::of(rows.iter().map(|row| row[at]))).collect();
        Self { rows, columns, search, follows_text }
    }

    pub(super) fn heads(&self) -> Heads {
        let width = self.columns.len();
        let [mut best, mut sharp] = [(); 2].map(|()| vec![None; width + 1]);
        (best[0], sharp[0]) = (Some(Reading::default()), Some(Reading::default()));
        for (place, reading) in self.candidates() {
            let Some(before) = best[place.start].clone() else { continue };
            Reading::keep_cheaper(&mut best[place.end], &before, &reading);
            if reading.pieces[0].is_sharp {
                Reading::keep_cheaper(&mut sharp[place.end], &before, &reading);
            }
        }
        let ending_sharply = sharp.into_iter().enumerate().filter_map(|(at, it)| Some((at, it?)));
        Heads { whole: best.pop().flatten(), ending_sharply: ending_sharply.collect() }
    }

    /// By their width, the readings of its end before which a piece of varying length can be seen to stop.
    pub(super) fn tails(&self) -> Vec<(usize, Reading)> {
        let width = self.columns.len();
        let [mut best, mut sharp] = [(); 2].map(|()| vec![None; width + 1]);
        (best[width], sharp[width]) = (Some(Reading::default()), Some(Reading::default()));
        for (place, reading) in self.candidates().into_iter().rev() {
            let Some(after) = best[place.end].clone() else { continue };
            Reading::keep_cheaper(&mut best[place.start], &reading, &after);
            if reading.pieces[0].is_sharp {
                Reading::keep_cheaper(&mut sharp[place.start], &reading, &after);
            }
        }
        sharp.into_iter().enumerate().filter_map(|(at, it)| Some((width - at, it?))).collect()
    }

    /// Every way to read some columns as one piece, in the order of their starts.
    fn candidates(&self) -> Vec<(Range<usize>, Reading)> {
        let width = self.columns.len();
        let places = (0..width).flat_map(|start| (start + 1..=width).map(move |end| start..end));
        let cheapest = |place: Range<usize>| {
            let ways = [
                self.known_form(&place),
                self.constant(&place),
                self.text(&place),
                self.binary(&place),
            ];
            let best = ways.into_iter().flatten().min_by(|a, b| a.cost.total_cmp(&b.cost))?;
            Some((place, best))
        };
        places.filter_map(cheapest).collect()
    }

    fn tokens(&self, place: &Range<usize>) -> impl Iterator<Item = &'a [u8]> + Clone {
        self.rows.iter().map(|row| &row[place.clone()])
    }

    fn is_printable(&self, place: &Range<usize>) -> bool {
        self.columns[place.clone()].iter().all(|it| it.low >= b' ' && it.high < 0x7F)
    }

    fn known_form(&self, place: &Range<usize>) -> Option<Reading> {
        let columns = &self.columns[place.clone()];
        let (tokens, now) = (self.tokens(place), self.search.now);
        if columns.iter().all(Column::is_digit) {
            let has_dips = dips(columns.iter().map(|it| it.distinct), 5).0 > 0;
            let is_digit = |at: Option<usize>| {
                at.and_then(|at| self.columns.get(at)).is_some_and(Column::is_digit)
            };
            let mut reading = numbers::in_digits(tokens, has_dips, now)?;
            // Ten digits of a telephone number look like seconds.
            let has_neighbour = is_digit(place.start.checked_sub(1)) || is_digit(Some(place.end));
            reading.cost += if has_neighbour && self.search.separator.is_some() && place.len() < 13
            {
                3.0
            } else {
                0.0
            };
            Some(reading)
        } else if self.is_printable(place) {
            numbers::in_text(tokens)
        } else {
            // Letters are as large as the first bytes of some times.
            let is_letters = self.is_printable(&(place.start..place.start + place.len().min(2)))
                && columns[0].distinct > 8;
            numbers::in_binary(tokens, now).filter(|_| !is_letters)
        }
    }

    fn constant(&self, place: &Range<usize>) -> Option<Reading> {
        let bytes = &self.rows[0][place.clone()];
        self.columns[place.clone()].iter().all(|it| it.distinct == 1).then_some(())?;
        let is_own = |sign| self.search.separator == Some(sign);
        let follows_text =
            place.start.checked_sub(1).map_or(self.follows_text || is_own(bytes[0]), |at| {
                is_own(bytes[0]) && self.columns[at].low >= b' ' || self.is_printable(&(at..at + 1))
            });
        let cost = match *bytes {
            [sign] if SEPARATORS.contains(&sign) && (sign >= b' ' || follows_text) => {
                return Some(Reading::of(SEPARATOR, Piece::separator(sign)));
            }
            _ if bytes.iter().all(u8::is_ascii_alphabetic) => 1.0,
            _ if self.is_printable(place) => self.search.cost_of_text(&[bytes]) - 0.1,
            // The zeros are more likely the start of a number.
            [.., 0] => 5.5,
            _ => 3.5,
        };
        Some(Reading::of(cost, Piece::literal(bytes)))
    }

    fn text(&self, place: &Range<usize>) -> Option<Reading> {
        let (columns, width) = (&self.columns[place.clone()], place.len());
        let may_be_text = columns.iter().all(|it| it.low >= b' ');
        (self.is_printable(place) || may_be_text && self.tokens(place).all(is_text))
            .then_some(())?;
        if !columns.iter().all(Column::is_digit) || width > 38 {
            let is_digest = width > 1 && columns.iter().all(|it| it.is_hex && it.distinct >= 12);
            // Only a place that never varies can hold a separator in all.
            let steady =
                |(&byte, column): (&u8, &Column)| if column.distinct == 1 { byte } else { b'a' };
            let cost = self.search.cost_of_text(&[&Vec::from_iter(
                self.rows[0][place.clone()].iter().zip(columns).map(steady),
            )]);
            // It has taken half of a separator of two signs, or a piece of its neighbour.
            let is_sign = |byte: &u8| Some(*byte) == self.search.separator;
            let has_sign = self.tokens(place).any(|it| is_sign(&it[0]) || is_sign(&it[width - 1]));
            let cost = cost + 3.5 * f64::from(has_sign);
            return Some(if is_digest {
                Reading::of(0.4, Piece::digest(width))
            } else {
                Reading::of(cost, Piece::text(Some(width)))
            });
        }
        let distinct = || columns.iter().map(|it| it.distinct);
        let is_mirrored =
            width >= 4 && distinct().take(2).all(|it| it == 10) && columns[width - 1].distinct <= 2;
        let (dips, is_round) =
            if is_mirrored { dips(distinct().rev(), 5) } else { dips(distinct(), 5) };
        let is_padded = width <= 18 && columns[if is_mirrored { width - 1 } else { 0 }].low == b'0';
        // Between separators, a run of digits is one number whatever it looks like.
        let dip = if self.search.separator.is_some() { 0.0 } else { 2.5 };
        let goes_on_in_hex = self.search.separator.is_some()
            && self
                .columns
                .get(place.end)
                .is_some_and(|it| it.is_hex && it.low <= b'9' && it.high >= b'a');
        let cost = NUMBER
            + dip * dips as f64
            + 0.4 * f64::from(is_round)
            + f64::from(width < 3)
            + f64::from(goes_on_in_hex);
        Some(Reading::of(cost, Piece::digits(width, is_padded, is_mirrored)))
    }

    fn binary(&self, place: &Range<usize>) -> Option<Reading> {
        let width = place.len();
        if self.is_printable(place) {
            return None;
        }
        let usual = if [4, 8, 16, 20, 32].contains(&width) { 1.0 } else { 0.0 };
        self.integer(place)
            .or(Some(Reading::of(4.0 + 0.6 * width as f64 - usual, Piece::bytes(Some(width)))))
    }

    fn integer(&self, place: &Range<usize>) -> Option<Reading> {
        let width = Some(place.len()).filter(|width| [1, 2, 3, 4, 5, 6, 8].contains(width))?;
        let first = self.columns[place.start];
        let is_java = [2, 4, 8].contains(&width);
        let is_flipped = is_java && first.low >= 0x7F && first.high == 0x80;
        let magnitude = |token: &[u8], at: usize| {
            let byte = token[at] ^ if at == 0 && is_flipped { 0x80 } else { 0 };
            if is_java && (token[0] >= 0x80) != is_flipped { !byte } else { byte }
        };
        let columns = Vec::from_iter(
            (0..width).map(|at| Column::of(self.tokens(place).map(|it| magnitude(it, at)))),
        );
        let lead = columns.iter().position(|it| it.high > 0).unwrap_or(width);
        // A zero after the first digits starts another number.
        let has_gap =
            columns.iter().skip(lead).skip_while(|it| it.high > 0).any(|it| it.distinct > 1);
        let (dips, is_round) = dips(columns.iter().map(|it| it.distinct), 8);
        let is_small = width == 1 || columns[0].high < 0x20;
        let cost = match width {
            _ if !is_small || has_gap || dips > 0 || columns.iter().all(|it| it.distinct == 1) => {
                return None;
            }
            4 | 8 => NUMBER,
            2 => NUMBER + 0.2,
            1 | 3 => 3.0,
            _ => 4.5,
        };
        let doubt = 3.0 * f64::from(is_round) + 0.5 * f64::from(lead == 0 && width > 2);
        Some(Reading::of(cost + doubt, Piece::binary_integer(width, is_flipped)))
    }
}
