//! A piece of a key, as a design spells it and as people are told of it.

use rowhouse_design::{FieldDraft, quote_name};
use rowhouse_model::Escaped;

use super::Epoch;

#[derive(Clone, Debug, Default)]
pub(crate) struct Piece {
    /// None for a literal or a hash.
    pub field: Option<FieldDraft>,
    /// Its part of a key in any layout, with `{}` for the field.
    pub form: String,
    /// A shorter one that the text layout has, if that says where the piece ends.
    short: Option<String>,
    /// The bytes of a literal.
    pub bytes: Vec<u8>,
    pub is_separator: bool,
    pub is_text: bool,
    /// Whether text beside it can be seen to stop.
    pub is_sharp: bool,
    pub needs_binary_layout: bool,
    /// What it is, in words.
    pub says: String,
    pub is_explained: bool,
}

impl Piece {
    fn new(
        name: &str,
        ty: impl ToString,
        form: impl Into<String>,
        says: impl Into<String>,
    ) -> Self {
        let (field, form, says) = (Some(FieldDraft::new(name, ty)), form.into(), says.into());
        Self { field, form, says, is_sharp: true, is_explained: true, ..Self::default() }
    }

    /// One whose ends cannot be told in the middle of other text.
    fn plain(
        ty: impl ToString,
        form: impl Into<String>,
        short: &str,
        says: impl Into<String>,
    ) -> Self {
        Self {
            is_text: true,
            is_sharp: false,
            short: Some(short.into()),
            ..Self::new("part", ty, form, says)
        }
    }

    pub(super) fn literal(bytes: &[u8]) -> Self {
        let (is_text, bytes) = (super::is_text(bytes), bytes.to_vec());
        let says = "the same in every row".into();
        Self { bytes, is_text, is_sharp: !is_text, says, is_explained: true, ..Self::default() }
    }

    pub(super) fn separator(sign: u8) -> Self {
        Self { is_separator: true, is_sharp: true, ..Self::literal(&[sign]) }
    }

    pub(super) fn text(width: Option<usize>) -> Self {
        match width {
            Some(width) => Self::plain(
                "text",
                format!("fixed({width}, {{}})"),
                "{}",
                format!("text of {width} bytes"),
            ),
            None => Self::plain("text", "text({})", "{}", "text"),
        }
    }

    pub(super) fn uuid() -> Self {
        Self { is_sharp: true, says: "a UUID".into(), short: None, ..Self::text(Some(36)) }
    }

    pub(crate) fn bytes(width: Option<usize>) -> Self {
        let form = width.map_or("java({})".into(), |width| format!("fixed({width}, {{}})"));
        let says = width.map_or("bytes".into(), |width| format!("{width} bytes"));
        Self {
            is_sharp: false,
            is_explained: false,
            ..Self::new("part", "bytes", form, says + " of no form that is known")
        }
    }

    pub(super) fn digest(width: usize) -> Self {
        let says = format!(
            "{width} hex digits that vary as a digest does, though none that was tried gives them"
        );
        Self { is_text: true, is_sharp: width >= 8, says, ..Self::bytes(Some(width)) }
    }

    pub(super) fn integer() -> Self {
        Self::plain("int", "text({})", "{}", "a number, as text")
    }

    pub(super) fn reversed_integer() -> Self {
        Self::plain("int", "text(reverse({}))", "reverse({})", "a number, as text backwards")
    }

    pub(super) fn digits(width: usize, is_padded: bool, is_mirrored: bool) -> Self {
        let (ty, says) = (format!("digits({width})"), format!("{width} digits"));
        let (padded, says) = (
            format!("pad({width}, {{}})"),
            if is_mirrored { says + ", backwards, since the last hardly vary" } else { says },
        );
        match (is_padded, is_mirrored) {
            (false, false) => Self::plain(ty, "java({})", "{}", says),
            (false, true) => Self::plain(ty, "java(reverse({}))", "reverse({})", says),
            (true, false) => Self::plain("int", &padded, &padded, says),
            (true, true) => {
                Self { short: None, ..Self::plain("int", format!("reverse({padded})"), "", says) }
            }
        }
    }

    pub(super) fn binary_integer(width: usize, is_flipped: bool) -> Self {
        let (ty, says) = match width {
            8 => ("int", "a Java long"),
            4 => ("int32", "a Java int"),
            2 => ("int16", "a Java short"),
            1 => return Self::new("part", "int", "uint(1, {})", "a number in one byte"),
            _ => {
                return Self::new(
                    "part",
                    "int",
                    format!("uint({width}, {{}})"),
                    format!("a number in {width} bytes"),
                );
            }
        };
        match is_flipped {
            true => Self {
                needs_binary_layout: true,
                ..Self::new("part", ty, "{}", format!("{says} with its sign bit flipped"))
            },
            false => Self::new("part", ty, "java({})", says),
        }
    }

    pub(super) fn double() -> Self {
        Self::new("part", "float", "java({})", "a Java double")
    }

    pub(super) fn complement(is_text: bool) -> Self {
        let form = if is_text { "pad(19, max_minus({}))" } else { "java(max_minus({}))" };
        Self { is_text, ..Self::new("part", "int", form, "Long.MAX_VALUE minus a number") }
    }

    pub(super) fn iso_date() -> Self {
        Self { is_text: true, ..Self::new("day", "date", "text({})", "a date, as yyyy-MM-dd") }
    }

    pub(super) fn iso_time() -> Self {
        let says = "a time, as yyyy-MM-ddTHH:mm:ssZ";
        Self { is_text: true, ..Self::new("time", "datetime", "text({})", says) }
    }

    /// The digits of `yyyyMMddHHmmssSSS`, or its first so many.
    pub(super) fn calendar(width: usize) -> Self {
        let says =
            format!("a time as {}, whose zone is taken to be UTC", &"yyyyMMddHHmmssSSS"[..width]);
        let (name, ty, period) = match width {
            6 => ("month", "date", "month"),
            8 => {
                return Self {
                    is_sharp: true,
                    ..Self::plain("date", "pad(8, {})", "{}", "a date, as yyyyMMdd").named("day")
                };
            }
            10 => ("hour", "datetime", "hour"),
            12 => ("time", "datetime", "minute"),
            14 => ("time", "datetime", "second"),
            _ => {
                return Self {
                    is_sharp: true,
                    ..Self::plain("datetime", "calendar({})", "{}", says).named("time")
                };
            }
        };
        let piece = Self::plain(
            ty,
            format!("pad({width}, {period}({{}}))"),
            &format!("{period}({{}})"),
            says,
        );
        Self { is_sharp: width > 6, ..piece.named(name).exact_to(period) }
    }

    /// `form` is for the number.
    pub(super) fn epoch(epoch: Epoch, form: &str, how: &str, is_text: bool) -> Self {
        let (ty, unit) = match epoch {
            Epoch::Seconds => ("datetime", "seconds"),
            Epoch::Milliseconds => ("datetime", "milliseconds"),
            Epoch::Microseconds => ("datetime(6)", "microseconds"),
            Epoch::Nanoseconds => ("datetime(9)", "nanoseconds"),
        };
        let piece = Self {
            is_text,
            ..Self::new("time", ty, form, format!("{how}{unit} since 1970, to judge by their size"))
        };
        match epoch {
            Epoch::Seconds => {
                Self { form: form.replace("{}", "unix({})"), ..piece.exact_to("second") }
            }
            _ => piece,
        }
    }

    pub(crate) fn hash(form: String, is_text: bool) -> Self {
        let says = "worked out from the other parts, to spread the rows".into();
        Self { form, is_text, says, is_explained: true, ..Self::default() }
    }

    fn named(mut self, name: &str) -> Self {
        self.field.iter_mut().for_each(|field| field.name = name.into());
        self
    }

    fn exact_to(mut self, period: &str) -> Self {
        self.field.iter_mut().for_each(|field| field.precision = Some(period.into()));
        self
    }

    pub(super) fn make_optional(&mut self) {
        self.field.iter_mut().for_each(|field| field.ty.push('?'));
    }

    pub(super) fn is_optional(&self) -> bool {
        self.field.as_ref().is_some_and(|field| field.ty.ends_with('?'))
    }

    /// Takes on the next one if both are separators, or both other literals.
    pub(super) fn absorb(&mut self, next: &Self) -> bool {
        let are_alike = !self.bytes.is_empty()
            && !next.bytes.is_empty()
            && self.is_separator == next.is_separator;
        if are_alike {
            self.bytes.extend_from_slice(&next.bytes);
            self.is_text &= next.is_text;
        }
        are_alike
    }

    /// Turns text round, where a cell shows that it is backwards.
    pub(crate) fn reversed(&self) -> Option<Self> {
        let (form, short) = ("text(reverse({}))".into(), Some("reverse({})".into()));
        let says = format!("{}, backwards", self.says);
        (self.short.as_deref() == Some("{}")).then(|| Self { form, short, says, ..self.clone() })
    }

    /// With `is_separated`, in the text layout with a separator.
    pub(crate) fn spelled(&self, is_separated: bool) -> String {
        let form = self.short.as_ref().filter(|_| is_separated).unwrap_or(&self.form);
        match &self.field {
            Some(field) => form.replace("{}", &quote_name(&field.name)),
            None if self.bytes.is_empty() => form.clone(),
            None => format!("'{}'", Escaped(&self.bytes).to_string().replace('\'', "''")),
        }
    }
}
