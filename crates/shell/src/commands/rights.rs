//! Users' rights.

use rowhouse_model::{Grant, GrantMode, Rights, Scope};

use super::{Command, command};
use crate::arguments::Arguments;
use crate::error::{Result, Stop};
use crate::shell::Shell;
use crate::value::Value;

pub(super) const COMMANDS: &[Command] = &[
    command("grant", 2..=5, grant).help(
        "'USER', 'RIGHTS', 'TABLE' or '@NAMESPACE'
Adds to a user's rights: R to read, W to write, C to change the schema, and A to grant.

  grant 'bob', 'RW', 'orders'
  grant 'ann', 'RWC', '@sales'",
    ),
    command("revoke", 1..=4, revoke)
        .help("'USER', 'TABLE' or '@NAMESPACE'\nTakes away all that the user has been granted there."),
    command("user_permission", 0..=1, list).help(
        "['PATTERN' or '@PATTERN']
Lists the rights on the tables or namespaces whose whole name matches, or else those on everything.",
    ),
];

fn scope(mut arguments: Arguments) -> Result<Scope> {
    let name = arguments.maybe::<String>("the table or namespace")?;
    if !arguments.rest().is_empty() {
        return Err(Stop::usage("rights are on a whole table, and not on a family or a column"));
    }
    Ok(match name {
        None => Scope::Everything,
        Some(name) if name.starts_with('@') => Scope::Namespace(name[1..].to_owned()),
        Some(name) => Scope::Table(name.parse()?),
    })
}

fn grant(shell: &mut Shell<'_>, mut arguments: Arguments) -> Result<Value> {
    let user = arguments.need("the user")?;
    let rights = arguments.need::<String>("the rights")?.parse()?;
    shell.store.grant(&Grant { user, scope: scope(arguments)?, rights }, GrantMode::Add)?;
    Ok(Value::Nil)
}

fn revoke(shell: &mut Shell<'_>, mut arguments: Arguments) -> Result<Value> {
    let user = arguments.need("the user")?;
    let all = Grant { user, scope: scope(arguments)?, rights: Rights::ALL };
    shell.store.grant(&all, GrantMode::Revoke)?;
    Ok(Value::Nil)
}

fn list(shell: &mut Shell<'_>, mut arguments: Arguments) -> Result<Value> {
    let scopes = match arguments.maybe::<String>("the pattern")? {
        None => vec![Scope::Everything],
        Some(text) if text.starts_with('@') => {
            let pattern = rowhouse_model::NamePattern::new(&text[1..])?;
            let names = shell.store.namespaces()?.into_iter().map(|namespace| namespace.name);
            names.filter(|name| pattern.matches(name)).map(Scope::Namespace).collect()
        }
        Some(text) => {
            let pattern = rowhouse_model::NamePattern::new(&text)?;
            let names = shell.store.tables()?.into_iter().map(|table| table.descriptor.name);
            names.filter(|name| pattern.matches_table(name)).map(Scope::Table).collect()
        }
    };
    shell.out.header("User", "Namespace,Table,Family,Qualifier:Permission")?;
    let mut count = 0;
    for scope in &scopes {
        let place = match scope {
            Scope::Everything => ",".to_owned(),
            Scope::Namespace(name) => format!("{name},"),
            Scope::Table(table) => format!("{},{table}", table.namespace()),
        };
        for Grant { user, rights, .. } in shell.store.grants(scope)? {
            let actions = Vec::from_iter(rights.names()).join(",");
            shell.out.row(&user, &format!("{place},,: [Permission: actions={actions}]"))?;
            count += 1;
        }
    }
    shell.out.footer(count)?;
    Ok(Value::Nil)
}
