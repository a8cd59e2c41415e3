//! Statements, each in Rowhouse's SQL and in that of the oracle's schema.

use fastrand::Rng;

use crate::fields::{Field, millis, pick};
use crate::oracle::period_text;

#[derive(Clone, Debug, Default)]
pub(crate) struct Sql {
    pub ours: String,
    pub theirs: String,
}

impl Sql {
    fn same(text: impl Into<String>) -> Sql {
        let text = text.into();
        Sql { ours: text.clone(), theirs: text }
    }

    /// Puts each of `parts` in the place of one `@`.
    pub(crate) fn fill(form: &str, parts: &[&Sql]) -> Sql {
        let side = |text: fn(&Sql) -> &str| {
            let fillings = parts.iter().map(|part| text(part)).chain([""]);
            form.split('@').zip(fillings).flat_map(|(before, filling)| [before, filling]).collect()
        };
        Sql { ours: side(|sql| &sql.ours), theirs: side(|sql| &sql.theirs) }
    }

    fn join(parts: &[Sql], between: &str) -> Sql {
        Sql::fill(&vec!["@"; parts.len()].join(between), &parts.iter().collect::<Vec<_>>())
    }
}

/// A query whose first `sort_keys` columns are what it is ordered by.
pub(crate) struct Select {
    pub unlimited: Sql,
    pub limit: String,
    pub sort_keys: usize,
}

pub(crate) struct Author<'a> {
    pub rng: &'a mut Rng,
    pub fields: &'a [Field],
    /// The fields of one key, in its order. They are drawn more often than the others.
    pub keyed: Vec<&'a Field>,
}

/// A field, or a period of one.
type Subject<'a> = (&'a Field, Option<&'static str>);

impl<'a> Author<'a> {
    fn field(&mut self) -> &'a Field {
        if self.rng.u8(..4) > 0 {
            pick(self.rng, &self.keyed)
        } else {
            &self.fields[self.rng.usize(..self.fields.len())]
        }
    }

    fn subject_of(&mut self, field: &'a Field) -> Subject<'a> {
        (field, (field.is_time() && self.rng.u8(..3) == 0).then(|| pick(self.rng, field.periods())))
    }

    fn spell((field, period): Subject<'_>) -> Sql {
        let Some(period) = period else { return Sql::same(field.name) };
        Sql {
            ours: format!("{period}({})", field.name),
            theirs: format!("period('{period}', {}, '{}')", field.name, field.zone),
        }
    }

    fn literal(&mut self, (field, period): Subject<'_>) -> Sql {
        let value = if self.rng.u8(..4) > 0 {
            pick(self.rng, &field.values)
        } else {
            pick(self.rng, field.literals)
        };
        let is_number = field.is_integer() || field.ty == "float" || field.name == "price";
        match (period, self.rng.u8(..24)) {
            (_, 0) => Sql::same("NULL"),
            (Some(period), _) if field.ty == "date" => {
                Sql::same(format!("'{}'", period_text(period, value)))
            }
            (Some(period), _) => Sql::same(format!(
                "'{}'",
                period_text(period, &crate::oracle::local(millis(value), field.zone))
            )),
            (None, 1..4) if is_number => Sql::same(pick(
                self.rng,
                &["0.5", "-1.5", "7.0", "1e30", "-1e30", "3", "'7'", "1 + 1"],
            )),
            (None, 1..4) if field.ty == "text" => {
                Sql::same(pick(self.rng, &["''", "7", "'aa'", "'ab-c'", "'ab d'", "x'61'"]))
            }
            (None, 1..4) if field.is_digits() => {
                Sql::same(pick(self.rng, &["''", "'1'", "'0070'", "'x'", "'13'"]))
            }
            (None, _) => Sql { ours: field.ours(value), theirs: field.theirs(value) },
        }
    }

    fn pattern(&mut self, field: &Field) -> Sql {
        let text: Vec<char> = pick(self.rng, &field.values).chars().collect();
        let (head, tail) = text.split_at(self.rng.usize(..=text.len()));
        let head = String::from_iter(head);
        let tail = String::from_iter(tail);
        let forms = [
            format!("{head}%"),
            format!("%{tail}"),
            format!("{head}%{tail}"),
            format!("{head}_%"),
            format!("%{head}%"),
            head + &tail,
        ];
        let escape = if self.rng.u8(..6) == 0 { " ESCAPE 'a'" } else { "" };
        Sql::same(format!("'{}'{escape}", pick(self.rng, &forms).replace('\'', "''")))
    }

    fn number(&mut self, depth: u8) -> Sql {
        let numbers: Vec<&Field> = self
            .fields
            .iter()
            .filter(|f| f.is_integer() || ["x", "flag", "code", "name"].contains(&f.name))
            .collect();
        match self.rng.u8(..5) {
            0 | 1 if depth > 0 => {
                let form = pick(
                    self.rng,
                    &["(@ + @)", "(@ - @)", "(@ * @)", "(@ / @)", "(@ % @)", "(- @ * @)"],
                );
                Sql::fill(form, &[&self.number(depth - 1), &self.number(depth - 1)])
            }
            // Beside a number, digits compare as a number, which SQLite's text does not.
            0..4 if !numbers.is_empty() => {
                Sql::same(pick(self.rng, &numbers).name.replace("code", "(code + 0)"))
            }
            _ => Sql::same(pick(self.rng, &["0", "1", "2", "-1", "3", "0.5", "2.0", "NULL"])),
        }
    }

    fn test(&mut self, field: &'a Field) -> Sql {
        let subject = self.subject_of(field);
        let name = Self::spell(subject);
        let not = if self.rng.u8(..6) == 0 { "NOT " } else { "" };
        match self.rng.u8(..16) {
            0..5 => Sql::fill("@ = @", &[&name, &self.literal(subject)]),
            5..8 => Sql::fill(
                &format!("@ {} @", pick(self.rng, &["<", "<=", ">", ">=", "<>"])),
                &[&name, &self.literal(subject)],
            ),
            8 => Sql::fill(
                &format!("@ {} @", pick(self.rng, &["<", ">=", "="])),
                &[&self.literal(subject), &name],
            ),
            9 | 10 => Sql::fill(
                &format!("@ {not}BETWEEN @ AND @"),
                &[&name, &self.literal(subject), &self.literal(subject)],
            ),
            11 => Sql::fill(&format!("@ IS {not}NULL"), &[&name]),
            12 | 13
                if field.ty == "text"
                    || field.is_digits()
                    || field.is_integer()
                    || field.ty == "date" =>
            {
                Sql::fill(&format!("@ {not}LIKE @"), &[&name, &self.pattern(field)])
            }
            12 if field.ty == "bool" => Sql::fill(&format!("{not}@"), &[&name]),
            _ => {
                let list: Vec<Sql> =
                    (0..self.rng.usize(1..5)).map(|_| self.literal(subject)).collect();
                Sql::fill(&format!("@ {not}IN (@)"), &[&name, &Sql::join(&list, ", ")])
            }
        }
    }

    /// Equalities on the front of the key, as real queries have.
    fn prefix(&mut self, length: usize) -> Vec<Sql> {
        let fields = self.keyed[..length].to_vec();
        let equality = |field: &&'a Field| {
            let subject = if self.rng.bool() { self.subject_of(field) } else { (*field, None) };
            Sql::fill("@ = @", &[&Self::spell(subject), &self.literal(subject)])
        };
        fields.iter().map(equality).collect()
    }

    pub(crate) fn condition(&mut self, depth: u8) -> Sql {
        match self.rng.u8(..12) {
            0..3 if depth > 0 => {
                Sql::fill("(@ AND @)", &[&self.condition(depth - 1), &self.condition(depth - 1)])
            }
            3..5 if depth > 0 => {
                Sql::fill("(@ OR @)", &[&self.condition(depth - 1), &self.condition(depth - 1)])
            }
            5 if depth > 0 => Sql::fill("NOT (@)", &[&self.condition(depth - 1)]),
            6 if self.rng.bool() => Sql::fill("@ < @", &[&self.number(2), &self.number(1)]),
            _ => {
                let field = self.field();
                self.test(field)
            }
        }
    }

    pub(crate) fn select(&mut self) -> Select {
        let fixed = if self.rng.bool() { self.rng.usize(..=self.keyed.len()) } else { 0 };
        let mut tests = self.prefix(fixed);
        if self.rng.u8(..4) > 0 {
            tests.push(self.condition(3 - 3 * u8::from(fixed > 0)));
        }
        let filter = if tests.is_empty() {
            Sql::default()
        } else {
            Sql::fill(" WHERE @", &[&Sql::join(&tests, " AND ")])
        };
        let (head, columns, tail) = match self.rng.u8(..8) {
            0 | 1 => self.grouped(),
            2 => ("SELECT DISTINCT", self.columns(fixed), Sql::default()),
            _ => ("SELECT", [self.columns(fixed), self.extras()].concat(), Sql::default()),
        };
        let sort_keys = self
            .rng
            .usize(..=columns.iter().take_while(|column| column.ours != "*").count().min(3));
        let same_way = self.rng.bool().then(|| pick(self.rng, &["", " DESC"]));
        let term = |place: usize| {
            let way = same_way.unwrap_or_else(|| {
                pick(self.rng, &["", "", " DESC", " DESC", " NULLS LAST", " DESC NULLS FIRST"])
            });
            format!("{}{way}", place + 1)
        };
        let terms: Vec<String> = (0..sort_keys).map(term).collect();
        let order =
            if sort_keys == 0 { String::new() } else { format!(" ORDER BY {}", terms.join(", ")) };
        let limit = match self.rng.u8(..4) {
            0 => format!(" LIMIT {}", self.rng.u8(..12)),
            1 => format!(" LIMIT {} OFFSET {}", self.rng.i8(-1..6), self.rng.u8(..5)),
            _ => String::new(),
        };
        let unlimited = Sql::fill(
            &format!("{head} @ FROM r@@{order}"),
            &[&Sql::join(&columns, ", "), &filter, &tail],
        );
        Select { unlimited, limit, sort_keys }
    }

    /// Often the fields that follow those which are fixed, so that the key's order is of use.
    fn columns(&mut self, fixed: usize) -> Vec<Sql> {
        let first = if self.rng.bool() { fixed } else { self.rng.usize(..self.keyed.len()) };
        let column = |place: usize| {
            let field = self
                .keyed
                .get(first + place)
                .copied()
                .filter(|_| self.rng.u8(..5) > 0)
                .unwrap_or_else(|| self.field());
            Self::spell(self.subject_of(field))
        };
        (0..3).map(column).collect()
    }

    fn extras(&mut self) -> Vec<Sql> {
        let names: Vec<&str> = self.fields.iter().map(|field| field.name).collect();
        match self.rng.u8(..4) {
            0 => vec![Sql { ours: "*".into(), theirs: names.join(", ") }],
            1 => vec![self.number(2), self.condition(1)],
            _ => Vec::new(),
        }
    }

    fn grouped(&mut self) -> (&'static str, Vec<Sql>, Sql) {
        let mut keys = self.columns(0);
        keys.truncate(self.rng.usize(..3));
        let mut columns: Vec<Sql> = (0..self.rng.usize(1..4)).map(|_| self.aggregate()).collect();
        columns.extend(keys.iter().cloned());
        self.rng.shuffle(&mut columns);
        let having = pick(self.rng, &["", "", " HAVING count(*) > 1", " HAVING count(t) % 2 = 0"]);
        let tail = if keys.is_empty() {
            Sql::default()
        } else {
            Sql::fill(&format!(" GROUP BY @{having}"), &[&Sql::join(&keys, ", ")])
        };
        ("SELECT", columns, tail)
    }

    fn aggregate(&mut self) -> Sql {
        let field = self.field();
        let mut forms = vec!["count(*)", "count(@)", "count(DISTINCT @)", "min(@)", "max(@)"];
        if field.is_tame() {
            forms.extend(["sum(@)", "avg(@)", "sum(DISTINCT @)", "sum(@ * 2) + count(*)"]);
        }
        let form = pick(self.rng, &forms);
        let subject = Self::spell(self.subject_of(field));
        if form.contains('@') { Sql::fill(form, &[&subject]) } else { Sql::same(form) }
    }
}
