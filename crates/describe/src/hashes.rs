//! Finds the function that gives a salt or a digest, by trying the usual ones on the rest of a record.
//!
//! The candidates are spelled as a design spells them, and computed by its codec.

use std::collections::BTreeSet;

use rowhouse_design::{Design, DesignExt, MAX_BUCKETS, Record, quote_name};
use rowhouse_types::parse_digits;

use crate::key::Piece;

const BUCKETS: [&str; 6] =
    ["java_bucket", "array_bucket", "hadoop_bucket", "floor_bucket", "crc32_bucket", "bucket"];
const DIGESTS: [(&str, usize); 4] =
    [("md5_hex", 32), ("sha1_hex", 40), ("sha256_hex", 64), ("md5", 16)];
/// Chance must have had no more than one in so many powers of two.
const CONVINCING_BITS: f64 = 32.0;
const MOST_CELLS: usize = 16;

/// What a place in the keys holds, by record.
pub(crate) enum Observed {
    /// Small numbers, and their form with `{}` for the bucket.
    Buckets(Vec<u32>, String, bool),
    Digests(Vec<Vec<u8>>),
}

impl Observed {
    /// If these are numbers that fill their range as buckets do.
    pub(crate) fn buckets(tokens: &[&[u8]]) -> Option<Self> {
        let width = tokens[0].len();
        let is_even = tokens.iter().all(|token| token.len() == width);
        let (numbers, form, is_text): (Option<Vec<_>>, _, _) =
            match tokens.iter().map(|it| parse_digits(it)).collect() {
                Some(numbers) if is_even => (Some(numbers), format!("pad({width}, {{}})"), true),
                Some(numbers) => (Some(numbers), "text({})".into(), true),
                None => {
                    let number =
                        |token: &&[u8]| token.iter().fold(0, |n, &byte| n << 8 | i128::from(byte));
                    (
                        (is_even && width <= 8).then(|| tokens.iter().map(number).collect()),
                        format!("uint({width}, {{}})"),
                        false,
                    )
                }
            };
        let numbers = numbers?
            .into_iter()
            .map(|n| u32::try_from(n).ok().filter(|&n| n < MAX_BUCKETS))
            .collect::<Option<Vec<_>>>()?;
        let used = BTreeSet::from_iter(&numbers);
        let is_filled =
            used.len() > 1 && (**used.last()? as usize) < 4 * used.len().max(tokens.len().min(250));
        is_filled.then_some(Self::Buckets(numbers, form, is_text))
    }
}

/// What a program may have hashed: each run of the `pieces`, with and without what is between them, and each field.
fn inputs(design: &Design, pieces: &[&Piece], own: usize) -> Vec<String> {
    let mut inputs = Vec::new();
    let of_fields =
        design.fields().iter().filter(|field| field.index() != own).take(pieces.len() + MOST_CELLS);
    for name in of_fields.map(|field| quote_name(field.name())) {
        inputs.extend([name.to_string(), format!("text({name})"), format!("java({name})")]);
    }
    for run in (0..pieces.len())
        .flat_map(|first| (first..pieces.len()).map(move |last| &pieces[first..=last]))
    {
        if run.iter().any(|piece| piece.field.is_some())
            && !run[0].is_separator
            && !run[run.len() - 1].is_separator
        {
            let bare = Vec::from_iter(run.iter().copied().filter(|piece| !piece.is_separator));
            inputs.extend([run, &bare].map(|run| {
                Vec::from_iter(run.iter().map(|piece| piece.spelled(false))).join(", ")
            }));
        }
    }
    let mut seen = BTreeSet::new();
    inputs.retain(|input| seen.insert(input.clone()));
    inputs
}

/// `design` gives the `records`. Its field at `own` stands for the place, and `pieces` are the others of its key.
pub(crate) fn explain(
    design: &Design,
    records: &[Record],
    (pieces, own): (&[&Piece], usize),
    observed: &Observed,
) -> Option<Piece> {
    let mut draft = design.draft().clone();
    (draft.layout, draft.separator) = (None, None);
    draft.fields.iter_mut().for_each(|field| field.precision = None);
    inputs(design, pieces, own).iter().find_map(|input| {
        let calls = calls(input, observed);
        draft.key = Vec::from_iter(calls.iter().map(|call| match observed {
            Observed::Buckets(..) => format!("uint(2, {call})"),
            Observed::Digests(_) => call.clone(),
        }))
        .join(", ");
        // Only a whole number has a remainder of its own, and that comes last.
        let all = draft.build().or_else(|_| {
            draft.key.truncate(draft.key.find(", uint(2, mod(").unwrap_or(0));
            draft.build()
        });
        let key = all.ok()?.main().row_key().clone();
        let fit = calls.iter().take(key.segments().len()).enumerate().filter_map(|(at, call)| {
            let compute = |record: &Record| {
                let mut bytes = Vec::new();
                key.encode_parts(at..at + 1, record, &mut bytes).map(|()| bytes)
            };
            let (piece, bits_each) = match observed {
                Observed::Buckets(numbers, form, is_text) => {
                    let is_it = |(record, &number): (&Record, &u32)| {
                        compute(record).is_some_and(|it| it == (number as u16).to_be_bytes())
                    };
                    records.iter().zip(numbers).all(is_it).then_some(())?;
                    (
                        Piece::hash(form.replace("{}", call), *is_text),
                        f64::from(numbers.iter().max()? + 1).log2(),
                    )
                }
                Observed::Digests(digests) => {
                    let (whole, width) = (compute(&records[0])?.len(), digests[0].len());
                    let is_at = |from: &usize| {
                        records.iter().zip(digests).all(|(record, digest)| {
                            compute(record).is_some_and(|it| it[*from..][..width] == *digest)
                        })
                    };
                    let from = [0, whole.checked_sub(width)?, 8.min(whole - width)]
                        .into_iter()
                        .find(is_at)?;
                    let form = if width == whole {
                        call.clone()
                    } else {
                        format!("slice({call}, {from}, {width})")
                    };
                    (Piece::hash(form, whole > 16), 4.0 * width as f64)
                }
            };
            let fields = Vec::from_iter(key.segments()[at].term.fields());
            let hashed = |record: &Record| {
                Vec::from_iter(fields.iter().map(|&field| format!("{:?}", record[field])))
            };
            let cases = BTreeSet::from_iter(records.iter().map(hashed)).len();
            (cases as f64 * bits_each >= CONVINCING_BITS).then_some((call, piece))
        });
        // A small number is its own hash code, and programs that have one take its remainder.
        let mut fit = Vec::from_iter(fit);
        fit.sort_by_key(|(call, _)| !call.starts_with("mod("));
        let mut fit = fit.into_iter();
        let (_, mut piece) = fit.next()?;
        if let Some((other, _)) = fit.next() {
            piece.says += &format!("; on these rows {other} gives the same");
        }
        Some(piece)
    })
}

fn calls(input: &str, observed: &Observed) -> Vec<String> {
    let Observed::Buckets(numbers, ..) = observed else {
        return DIGESTS.iter().map(|(name, _)| format!("{name}({input})")).collect();
    };
    // The highest buckets may be empty.
    let least = numbers.iter().max().map_or(2, |highest| highest + 1);
    let counts = [
        least,
        least + 1,
        least.next_power_of_two(),
        least.next_multiple_of(10),
        least.next_multiple_of(100),
    ];
    let counts = BTreeSet::from_iter(counts.into_iter().filter(|&count| count <= MAX_BUCKETS));
    let functions = BUCKETS.iter().chain(&["mod"]);
    functions
        .flat_map(|name| counts.iter().map(move |count| format!("{name}({count}, {input})")))
        .collect()
}
