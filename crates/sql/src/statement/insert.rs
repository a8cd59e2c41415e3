//! The records of an `INSERT`.

use rowhouse_design::{Design, Field, FieldExt, Stored};
use rowhouse_types::{Type, Value};

use super::Statement;
use super::bind::Binder;
use super::error::Fault;
use super::expr::Expr;
use super::syntax::{Body, Name, Node, Shape};

pub(super) fn records(
    statement: &Statement,
    design: &Design,
) -> Result<Vec<Vec<Value<'static>>>, Fault> {
    let Body::Insert(insert) = &statement.body else {
        return Err(Fault::new(&statement.table.span, "only an INSERT has records of its own"));
    };
    let mut binder = Binder::of(statement, design);
    let fields = fields(&binder, &insert.columns)?;
    let mut records = Vec::with_capacity(insert.rows.len());
    for (nodes, span) in &insert.rows {
        if nodes.len() != fields.len() {
            let names: Vec<&str> = fields.iter().map(|field| field.name()).collect();
            let fault = Fault::new(
                span,
                format!("{} values are given for {} fields", nodes.len(), fields.len()),
            );
            return Err(fault.help(format!(
                "give one for each of {}, or name the fields after the table",
                names.join(", ")
            )));
        }
        let mut record = vec![Value::Missing; design.fields().len()];
        for (field, node) in fields.iter().zip(nodes) {
            record[field.index()] = value(&mut binder, field, node)?;
        }
        records.push(record);
    }
    Ok(records)
}

fn fields<'a>(binder: &Binder<'a>, names: &[Name]) -> Result<Vec<&'a Field>, Fault> {
    if names.is_empty() {
        return Ok(binder
            .design
            .fields()
            .iter()
            .filter(|field| field.stored() != Stored::Timestamp)
            .collect());
    }
    let mut fields: Vec<&Field> = Vec::new();
    for name in names {
        let field = binder.field(name)?;
        if fields.iter().any(|other| other.index() == field.index()) {
            return Err(Fault::new(&name.span, format!("`{}` is named twice", field.name())));
        }
        fields.push(field);
    }
    Ok(fields)
}

fn value(binder: &mut Binder<'_>, field: &Field, node: &Node) -> Result<Value<'static>, Fault> {
    let typed = binder.bind(node)?;
    let given = match (&node.shape, typed.exact, typed.expr, field.ty()) {
        // A literal is read from its own digits, as a load would read them.
        (_, Some(exact), _, Type::Digits(_)) => Value::Decimal(exact),
        (Shape::Number(digits), _, _, ty) if ty != Type::Text => digits.clone().into(),
        (Shape::Bool(flag), _, _, Type::Text) => Value::Bool(*flag),
        (_, _, Expr::Constant(value), _) => value,
        _ => {
            return Err(Fault::new(&node.span, "a value to insert must be a constant")
                .help("text goes in single quotes"));
        }
    };
    let shown = field.display(&given).to_string();
    field.convert(given).map_err(|error| {
        Fault::new(&node.span, format!("`{}` cannot hold `{shown}`: {error}", field.name()))
    })
}
