//! `table_per`: one physical table for each period.

use rowhouse_model::TableName;
use rowhouse_types::TypeExt;
use rowhouse_types::{Clock, Period, Type, Value, ValueExt};

use crate::cells::KeyOrder;
use crate::error::Problem;
use crate::field::Source;
use crate::key::{Compiler, KeySyntax, period_call};
use crate::record::Record;

/// How records are shared out among period tables. Periods are numbered as by [`Period`].
#[derive(Clone, Debug, PartialEq)]
pub struct TablePer {
    field: Source,
    pub(crate) clock: Clock,
}

impl TablePer {
    /// The place of the field whose period counts.
    pub fn field(&self) -> usize {
        self.field.index
    }

    /// The length of a period.
    pub fn period(&self) -> Period {
        self.clock.period()
    }

    /// The period of a record; `None` if it lacks the field, and so has no key either.
    #[inline]
    pub fn period_of(&self, values: &[Value<'_>]) -> Option<i64> {
        Some(self.clock.number(values[self.field.index].ordinal()?))
    }

    /// The period that an instant lies in.
    pub fn period_at(&self, instant: i64) -> i64 {
        Clock::local(self.period(), Type::DateTime, self.clock.zone()).number(instant.into())
    }

    /// Whether the row keys of `order` tell their records' period.
    pub fn is_in_row_key(&self, order: &KeyOrder) -> bool {
        order.row_key().tells_period(self.field(), self.period())
    }

    /// The period that a row key of `order` tells, or else a qualifier of that row.
    pub fn period_in_key(
        &self,
        order: &KeyOrder,
        row: &[u8],
        qualifier: Option<&[u8]>,
    ) -> Option<i64> {
        let keys = [(order.row_key(), Some(row)), (order.column_key(), qualifier)];
        let (key, bytes) =
            keys.into_iter().find(|(key, _)| key.tells_period(self.field(), self.period()))?;
        let mut record = Record::new(order.fields.len());
        key.read_with_periods(bytes?, &mut record)?;
        self.period_of(&record)
    }

    /// The table that holds one period of an order: `calls__201806`, `calls__by_callee__201806`.
    pub fn table(&self, order: &KeyOrder, period: i64) -> TableName {
        let label = self.period().label(self.period().start(period));
        let name =
            format!("{}__{label:0width$}", order.table(), width = self.period().label_digits());
        TableName::new(&name).expect("digits after a valid name leave it valid")
    }

    /// The period that `table` holds of an order, if it is one of that order's tables.
    pub fn period_of_table(&self, order: &KeyOrder, table: &TableName) -> Option<i64> {
        let label = table.as_str().strip_prefix(order.table().as_str())?.strip_prefix("__")?;
        let digits = label.len() == self.period().label_digits()
            && label.bytes().all(|b| b.is_ascii_digit());
        self.period().number_of_label(label.parse().ok().filter(|_| digits)?)
    }

    /// The latest [`record_time`](crate::Design::record_time) in a period, if the field is the
    /// design's time field. The whole table is expired once a record of that time is.
    pub fn last_time(&self, period: i64) -> i64 {
        let (_, last) = self.clock.ordinals(period, period);
        self.field.ty.instant_of(last)
    }

    pub(super) fn build(
        text: &str,
        compiler: Compiler<'_>,
        main: &KeyOrder,
    ) -> Result<TablePer, Problem> {
        let syntax = KeySyntax::parse(text)?;
        if let Some(extra) = syntax.parts().nth(1) {
            return Err(Problem::new("`table_per` takes one period")
                .help("remove this")
                .within(extra.span.clone()));
        }
        let (period, time) = period_call(&syntax.row[0])?;
        let (field, clock) = compiler.clock(period, time, Clock::local)?;
        let name = compiler.fields[field.index].name();
        let (message, help) = if period > Period::Hour {
            (
                format!("a table for each {} is too many tables", period.name()),
                "use hour, day, month or year".to_owned(),
            )
        } else if !main.key_fields().contains(&field.index) {
            let message = format!(
                "the key does not name `{name}`, so one record could be in two period tables"
            );
            (message, format!("add `{time}` to the key, or use a time that the key names"))
        } else if compiler.fields[field.index].is_optional() {
            (
                format!("`{name}` may be missing, and such a record has no table"),
                "remove the `?` from its type".to_owned(),
            )
        } else {
            return Ok(TablePer { field, clock });
        };
        Err(Problem::new(message).help(help).within(syntax.row[0].span.clone()))
    }
}
