//! Spells what a plain statement asks of its table's keys, for the count of [what is read](rowhouse_table::seen).

use rowhouse_design::Design;
use rowhouse_design::ranges::Comparison;
use rowhouse_table::Catalog;
use rowhouse_table::seen::Read;
use rowhouse_types::Value;

use crate::statement::{Expr, Select, literal, quoted};

/// `changes` are the fields that an `UPDATE` sets.
#[inline]
pub(super) fn note(
    catalog: &Catalog,
    design: &Design,
    select: &Select,
    changes: impl Fn() -> Vec<String>,
) {
    catalog.seen().note(design.table(), 1, || {
        let spell = |value: &dyn Fn(usize, &Value<'_>) -> String| {
            spelled(design, select, &changes(), value)
        };
        (
            spell(&|_, _| "?".into()),
            Read::Sql(spell(&|field, value| literal(&design.fields()[field], value))),
        )
    });
}

fn spelled(
    design: &Design,
    select: &Select,
    changes: &[String],
    value: &dyn Fn(usize, &Value<'_>) -> String,
) -> String {
    let name = |field: usize| quoted(design.fields()[field].name());
    let test = |test: &Expr| match test {
        Expr::Compare(how, sides)
            if let [Expr::Column(field), Expr::Constant(constant)] = &**sides =>
        {
            let sign = match how {
                Comparison::Equal => "=",
                Comparison::NotEqual => return None,
                Comparison::Less => "<",
                Comparison::LessOrEqual => "<=",
                Comparison::Greater => ">",
                Comparison::GreaterOrEqual => ">=",
            };
            Some(format!("{} {sign} {}", name(*field), value(*field, constant)))
        }
        Expr::In(tested, values) if let Expr::Column(field) = **tested => {
            Some(format!("{} = {}", name(field), value(field, values.first()?)))
        }
        Expr::Like(sides, _) if let [Expr::Column(field), Expr::Constant(pattern)] = &**sides => {
            Some(format!("{} LIKE {}", name(*field), value(*field, pattern)))
        }
        _ => None,
    };
    fn conjuncts(filter: &Expr) -> Vec<&Expr> {
        if let Expr::All(parts) = filter {
            parts.iter().flat_map(conjuncts).collect()
        } else {
            vec![filter]
        }
    }
    let table = quoted(design.table().as_str());
    let mut sql = match changes {
        [] => format!("SELECT * FROM {table}"),
        _ => format!(
            "UPDATE {table} SET {}",
            Vec::from_iter(changes.iter().map(|it| format!("{0} = {0}", quoted(it)))).join(", ")
        ),
    };
    let mut add = |clause: &str, items: Vec<String>, between| {
        sql.extend((!items.is_empty()).then(|| format!(" {clause} {}", items.join(between))));
    };
    add("WHERE", select.filter.iter().flat_map(conjuncts).filter_map(test).collect(), " AND ");
    if select.grouping.is_none() {
        let order = select.order.iter().map_while(|term| {
            let Expr::Column(field) = term.expr else { return None };
            Some(name(field) + if term.descending { " DESC" } else { "" })
        });
        add("ORDER BY", order.collect(), ", ");
        add("LIMIT", select.limit.iter().map(u64::to_string).collect(), "");
    }
    sql
}
