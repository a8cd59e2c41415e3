//! Amounts of money, such as `-$1,234.50` and `12,50 €`.

/// A sign that ends in another comes before it.
const SIGNS: [&str; 30] = [
    "US$", "HK$", "NT$", "NZ$", "MX$", "CA$", "A$", "C$", "R$", "S$", "$", "€", "£", "¥", "￥",
    "＄", "₹", "₩", "₽", "₺", "₪", "₫", "฿", "₱", "₦", "₴", "zł", "Kč", "元", "円",
];

/// A currency sign.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Currency(u8);

/// The one currency sign before or after some digits, and the text without it. An accountant's
/// parentheses become a minus. Whether the rest is a number is for the caller to find.
pub fn split_currency(text: &str) -> Option<(Currency, String)> {
    if text.len() > 64 || text.bytes().all(|byte| byte.is_ascii() && byte != b'$') {
        return None;
    }
    let text = text.trim();
    let (minus, text) = match text.strip_prefix(['-', '−']).or_else(|| in_parentheses(text)) {
        Some(rest) => ("-", rest.trim()),
        None => ("", text.strip_prefix('+').unwrap_or(text)),
    };
    SIGNS.iter().zip(0..).find_map(|(sign, index)| {
        let rest = text.strip_prefix(sign).or_else(|| text.strip_suffix(sign))?.trim();
        let number = match in_parentheses(rest) {
            Some(debit) => format!("{minus}-{debit}"),
            None => format!("{minus}{rest}"),
        };
        Some((Currency(index), number))
    })
}

fn in_parentheses(text: &str) -> Option<&str> {
    text.strip_prefix('(')?.strip_suffix(')')
}
