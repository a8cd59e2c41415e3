//! Reads numbers and times as people write them, and gives them back in one plain spelling.
//!
//! Nothing here guesses. Where a spelling has two readings the caller says which, having settled
//! it for the whole column with a [`Survey`](crate::Survey).

mod currency;
mod number;
#[cfg(test)]
mod tests;
mod time;

pub use currency::{Currency, split_currency};
pub(crate) use number::is_infinity;
pub use number::{DecimalMark, read_number};
pub use time::{DateOrder, Moment, read_compact_time, read_time};
