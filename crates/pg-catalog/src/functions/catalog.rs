//! Functions that ask about the connection and the catalog.

use super::{Call, Definition, ok};
use crate::cast;
use crate::catalog::{Class, USER_OID};
use crate::error::{Result, fail};
use crate::names::quote;
use crate::relations::is_system;
use crate::types::Type;
use crate::value::Value;

/// For what Rowhouse does not have, or does not measure.
const NULL: fn(&Call) -> Result<Value> = |_| Ok(Value::Null);

pub(super) const ALL: &[Definition] = &[
    ("version() text", |c| ok(c.catalog.context.version())),
    ("current_database|current_catalog() name", |c| ok(c.catalog.context.database())),
    ("current_user|current_role|session_user|user() name", |c| ok(c.catalog.context.user())),
    // Pools send it, and no such lock can be held.
    ("pg_advisory_unlock_all() text", NULL),
    ("pg_backend_pid() int4", |c| ok(c.catalog.context.process_id())),
    ("current_schema() name", |c| ok(c.catalog.search_path()?.first().cloned())),
    ("current_schemas(bool) _name", |c| {
        let path = c.catalog.search_path()?;
        let is_implied = c[0].is_true() && !path.iter().any(|it| it == "pg_catalog");
        let implied = is_implied.then_some("pg_catalog");
        ok(Value::array(implied.into_iter().chain(path.iter().map(String::as_str))))
    }),
    ("current_setting(text, bool?) text", |c| match c.catalog.setting(c[0].text())? {
        None if !c[1].is_true() => {
            fail!("42704", "unrecognized configuration parameter \"{}\"", c[0].text())
        }
        setting => ok(setting),
    }),
    ("set_config(text, text, bool) text", |c| {
        c.catalog.set(c[0].text(), c[1].text(), c[2].is_true())?;
        ok(c.catalog.setting(c[0].text())?.map_or(c[1].clone(), Value::from))
    }),
    ("pg_is_in_recovery() bool", |_| ok(false)),
    ("pg_my_temp_schema() oid", |_| ok(0)),
    ("pg_is_other_temp_schema(oid) bool", |_| ok(false)),
    ("pg_client_encoding|getdatabaseencoding() name", |_| ok("UTF8")),
    ("pg_encoding_to_char(int4) name", |c| ok(if c[0].int() == 6 { "UTF8" } else { "" })),
    ("pg_char_to_encoding(name) int4", |c| ok(if c[0].text() == "UTF8" { 6 } else { -1 })),
    ("pg_get_userbyid(oid) name", |c| match oid(c) {
        USER_OID => ok(c.catalog.context.user()),
        oid => ok(format!("unknown (OID={oid})")),
    }),
    ("to_regclass(text) regclass", to_oid),
    ("to_regtype(text) regtype", to_oid),
    ("to_regnamespace(text) regnamespace", to_oid),
    ("to_regrole(text) regrole", to_oid),
    ("to_regproc(text) regproc", to_oid),
    ("pg_typeof(any) regtype!", |c| ok((c.type_of)(0).oid())),
    ("format_type(oid, int4) text!", |c| {
        let modifier = c[1].present().map_or(-1, Value::int);
        ok(c[0]
            .present()
            .map(|_| if oid(c) == 0 { "-".into() } else { Type(oid(c)).format(modifier) }))
    }),
    ("pg_table_is_visible(oid) bool", |c| {
        ok(class(c)?.map(|class| c.catalog.is_visible(class)).transpose()?)
    }),
    ("pg_type_is_visible(oid) bool", |c| ok(Type(oid(c)).definition().map(|_| true))),
    (
        "pg_function_is_visible|pg_collation_is_visible|pg_opclass_is_visible|\
         pg_operator_is_visible|pg_conversion_is_visible|pg_statistics_obj_is_visible|\
         pg_ts_config_is_visible|pg_ts_dict_is_visible(oid) bool",
        |_| ok(true),
    ),
    ("obj_description(oid, name?) text", |c| match c[1].text() {
        "" | "pg_class" => ok(class(c)?.and_then(|class| class.comment.as_deref())),
        _ => NULL(c),
    }),
    ("pg_get_indexdef(oid, int4?, bool?) text", index_definition),
    ("pg_get_constraintdef(oid, bool?) text", |c| {
        let index = c.catalog.classes()?.with_constraint(oid(c));
        ok(index.map(|index| format!("PRIMARY KEY ({})", column_names(index).join(", "))))
    }),
    ("pg_index_column_has_property(regclass, int4, text) bool", |c| {
        let index = class(c)?.and_then(|class| class.index.as_ref());
        let descending = index.and_then(|it| it.descending.get((c[1].int() - 1) as usize));
        ok(descending.and_then(|descending| match c[2].text() {
            "desc" | "nulls_first" => Some(*descending),
            "asc" | "nulls_last" => Some(!descending),
            "orderable" | "returnable" => Some(true),
            _ => None,
        }))
    }),
    ("has_table_privilege|has_any_column_privilege(regclass, text) bool", |c| on_table(c, 0)),
    ("has_table_privilege|has_any_column_privilege(any, regclass, text) bool", |c| on_table(c, 1)),
    ("has_column_privilege(regclass, any, text) bool", |c| on_table(c, 0)),
    ("has_column_privilege(any, regclass, any, text) bool", |c| on_table(c, 1)),
    ("has_schema_privilege(any, any, text?) bool", |c| {
        let at = c.args.len() - 2;
        if let Value::Text(name) = &c[at] {
            c.catalog.oid_of(Type::REGNAMESPACE, &quote(name))?;
        }
        has_privilege(c, at, None)
    }),
    (
        "has_database_privilege|has_function_privilege|has_type_privilege|has_sequence_privilege|\
         has_tablespace_privilege|pg_has_role(any, any, text?) bool",
        |c| has_privilege(c, c.args.len() - 2, None),
    ),
    ("pg_relation_is_publishable(regclass) bool", |c| ok(class(c)?.map(|it| it.kind == "r"))),
    ("pg_size_pretty(numeric) text", |c| ok(size_pretty(c[0].float() as i64))),
    ("_pg_char_max_length(oid, int4) int4", |c| {
        ok(modifier(c).filter(|_| matches!(Type(oid(c)), Type::VARCHAR | Type::BPCHAR)))
    }),
    ("_pg_numeric_precision(oid, int4) int4", |c| match Type(oid(c)) {
        Type::NUMERIC => ok(modifier(c).map(|it| it >> 16)),
        Type::FLOAT4 => ok(24),
        Type::FLOAT8 => ok(53),
        ty => ok(ty.definition().filter(|_| ty.is_integer()).map(|it| it.length * 8)),
    }),
    ("_pg_numeric_precision_radix(oid, int4) int4", |c| match Type(oid(c)) {
        Type::NUMERIC => ok(10),
        ty => ok((ty.is_integer() || ty.is_float()).then_some(2)),
    }),
    ("_pg_numeric_scale(oid, int4) int4", |c| match Type(oid(c)) {
        Type::NUMERIC => ok(modifier(c).map(|it| it & 0xffff)),
        ty => ok(ty.is_integer().then_some(0)),
    }),
    ("_pg_datetime_precision(oid, int4) int4", |c| match Type(oid(c)).definition() {
        Some(it) if it.name == "date" => ok(0),
        Some(it) if it.category == "D" => ok(if c[1].int() < 0 { 6 } else { c[1].int() }),
        _ => NULL(c),
    }),
    ("col_description(oid, int4) text", NULL),
    ("shobj_description(oid, name) text", NULL),
    ("pg_get_expr(text, oid, bool?) text", NULL),
    ("pg_get_serial_sequence(text, text) text", NULL),
    (
        "pg_get_viewdef|pg_get_ruledef|pg_get_triggerdef|pg_get_partkeydef|pg_get_functiondef|\
         pg_get_function_result|pg_get_function_arguments|pg_get_function_identity_arguments|\
         pg_get_statisticsobjdef|pg_get_statisticsobjdef_columns|pg_get_partition_constraintdef|\
         pg_get_function_sqlbody|pg_tablespace_location(any, any?) text",
        NULL,
    ),
    (
        "pg_table_size|pg_relation_size|pg_total_relation_size|pg_indexes_size|pg_database_size|\
         pg_tablespace_size|pg_stat_get_numscans|pg_stat_get_live_tuples(any, text?) int8",
        NULL,
    ),
    ("pg_partition_ancestors(regclass) setof regclass", NULL),
    ("acldefault(any, oid) _aclitem", NULL),
];

fn oid(call: &Call) -> u32 {
    call[0].int() as u32
}

fn class<'a>(call: &'a Call) -> Result<Option<&'a Class>> {
    Ok(call.catalog.classes()?.with_oid(oid(call)))
}

/// A type modifier without the length of a value's header, which PostgreSQL adds to it.
fn modifier(call: &Call) -> Option<i64> {
    Some(call[1].int() - 4).filter(|modifier| *modifier >= 0)
}

fn to_oid(call: &Call) -> Result<Value> {
    match cast::input(call.catalog, call.result, call[0].text()) {
        Err(why) if why.code.starts_with("42") || why.code == "3F000" => Ok(Value::Null),
        found => found,
    }
}

fn column_names(class: &Class) -> Vec<String> {
    class.columns.iter().map(|column| quote(&column.name)).collect()
}

fn index_definition(call: &Call) -> Result<Value> {
    let Some(class @ Class { index: Some(index), .. }) = class(call)? else { return NULL(call) };
    let mut names = column_names(class);
    if call[1].int() != 0 {
        return ok(names.get((call[1].int() - 1) as usize).cloned().unwrap_or_default());
    }
    let included = names.split_off(index.descending.len());
    for (name, _) in names.iter_mut().zip(&index.descending).filter(|it| *it.1) {
        *name += " DESC";
    }
    let table = match call[2].is_true() {
        true => call.catalog.name_of(Type::REGCLASS, index.table)?,
        false => call.catalog.classes()?.with_oid(index.table).map(Class::qualified_name),
    };
    let mut definition = format!(
        "CREATE {}INDEX {} ON {} USING btree ({})",
        if index.constraint.is_some() { "UNIQUE " } else { "" },
        quote(&class.name),
        table.unwrap_or_default(),
        names.join(", "),
    );
    if !included.is_empty() {
        definition += &format!(" INCLUDE ({})", included.join(", "));
    }
    ok(definition)
}

fn on_table(call: &Call, at: usize) -> Result<Value> {
    let table = call.catalog.classes()?.with_oid(call[at].int() as u32);
    table.map_or(NULL(call), |table| has_privilege(call, at, Some((&table.schema, &table.name))))
}

/// Whether the user has any of the privileges that the last argument lists. An argument before the
/// object, which is `at` a position, is a role.
fn has_privilege(call: &Call, at: usize, table: Option<(&str, &str)>) -> Result<Value> {
    if let [Value::Text(role)] = &call.args[..at] {
        call.catalog.oid_of(Type::REGROLE, &quote(role))?;
    }
    let privileges = call[call.args.len() - 1].text().to_lowercase();
    ok(privileges.split(',').map(str::trim).any(|privilege| match privilege {
        "usage" | "connect" | "execute" | "member" => true,
        _ if table.is_some_and(|(schema, _)| is_system(schema)) => privilege == "select",
        _ => !privilege.ends_with("option") && call.catalog.context.has_privilege(privilege, table),
    }))
}

fn size_pretty(bytes: i64) -> String {
    let units = ["bytes", "kB", "MB", "GB", "TB", "PB"].into_iter().zip(0..);
    let sizes = units.map(|(unit, power)| ((bytes as f64 / 1024_f64.powi(power)).round(), unit));
    let (size, unit) = sizes.into_iter().find(|it| it.0.abs() < 10_240.0).unwrap_or_default();
    format!("{size} {unit}")
}
