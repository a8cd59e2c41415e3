//! Namespaces.

use rowhouse_model::{Escaped, Namespace};

use super::schema::report_quotas;
use super::{Command, MANY, command};
use crate::arguments::{Argument, Arguments, Options};
use crate::describe::merge;
use crate::error::{Result, Stop};
use crate::shell::Shell;
use crate::value::Value;

pub(super) const COMMANDS: &[Command] = &[
    command("create_namespace", 1..=MANY, create).help(
        "'NAMESPACE'[, {'KEY' => 'VALUE'}]\nCreates a namespace, for tables named NAMESPACE:TABLE.",
    ),
    command("alter_namespace", 2..=MANY, alter).help(
        "'NAMESPACE', CHANGE, …
Sets or removes properties.

  alter_namespace 'sales', {METHOD => 'set', 'team' => 'a'}
  alter_namespace 'sales', {METHOD => 'unset', NAME => 'team'}",
    ),
    command("describe_namespace", 1..=1, describe).help("'NAMESPACE'\nPrints its properties."),
    command("drop_namespace", 1..=1, drop)
        .help("'NAMESPACE'\nRemoves a namespace, which must have no table."),
    command("list_namespace", 0..=1, list)
        .help("['PATTERN']\nLists the namespaces, or those whose whole name matches."),
    command("list_namespace_tables", 1..=1, list_tables).help("'NAMESPACE'\nLists its tables."),
];

fn named(shell: &Shell<'_>, arguments: &mut Arguments) -> Result<Namespace> {
    Ok(shell.store.namespace(&arguments.need::<String>("the namespace")?)?)
}

fn create(shell: &mut Shell<'_>, mut arguments: Arguments) -> Result<Value> {
    let mut namespace = Namespace::new(&arguments.need::<String>("the namespace")?)?;
    merge(&mut namespace.configuration, Some(arguments.options()?));
    shell.store.create_namespace(&namespace)?;
    Ok(Value::Nil)
}

fn alter(shell: &mut Shell<'_>, mut arguments: Arguments) -> Result<Value> {
    let mut namespace = named(shell, &mut arguments)?;
    for change in arguments.rest() {
        let mut options = Options::take(&change, "a change")?;
        match options.get::<String>("METHOD")?.as_deref() {
            Some("set") => merge(&mut namespace.configuration, Some(options)),
            Some("unset") if options.has("NAME") => {
                namespace.configuration.remove(options.get::<String>("NAME")?.unwrap_or_default());
                options.finish()?;
            }
            _ => return Err(Stop::usage("a change has the METHOD 'set', or 'unset' and a NAME")),
        }
    }
    shell.store.alter_namespace(&namespace)?;
    Ok(Value::Nil)
}

fn describe(shell: &mut Shell<'_>, mut arguments: Arguments) -> Result<Value> {
    let Namespace { name, configuration, .. } = named(shell, &mut arguments)?;
    let pairs = configuration
        .iter()
        .map(|(key, value)| format!(", {} => '{}'", Escaped(key), Escaped(value)));
    shell.out.lines(&format!("DESCRIPTION\n{{NAME => '{name}'{}}}", pairs.collect::<String>()))?;
    report_quotas(shell)
}

fn drop(shell: &mut Shell<'_>, mut arguments: Arguments) -> Result<Value> {
    shell.store.drop_namespace(&named(shell, &mut arguments)?.name)?;
    Ok(Value::Nil)
}

fn list(shell: &mut Shell<'_>, mut arguments: Arguments) -> Result<Value> {
    let pattern = arguments.pattern()?;
    let namespaces = shell.store.namespaces()?.into_iter();
    let names: Vec<_> =
        namespaces.map(|namespace| namespace.name).filter(|name| pattern.matches(name)).collect();
    shell.out.list("NAMESPACE", &names)?;
    Ok(Value::Nil)
}

fn list_tables(shell: &mut Shell<'_>, mut arguments: Arguments) -> Result<Value> {
    let namespace = named(shell, &mut arguments)?.name;
    let tables = shell.store.tables()?;
    let names = tables.iter().map(|table| &table.descriptor.name);
    let within = names.filter(|name| name.namespace() == namespace);
    let names: Vec<_> = within.map(|name| name.qualifier().to_owned()).collect();
    shell.out.list("TABLE", &names)?;
    Ok(Value::texts(names))
}
